package stream

import (
	"slices"
	"sync"

	"github.com/cilium/ebpf/link"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
)

// funcLinks has the links of each function of a call tree.
type funcLinks struct {
	sync.Mutex
	byFunc map[int][]link.Link
	// dropped are the functions that stay out after a pause.
	dropped []int
}

// sharedLink may be closed by several goroutines, and each waits for the result.
type sharedLink struct {
	link.Link
	close func() error
}

func (l sharedLink) Close() error { return l.close() }

// add notes a function's links, which it makes safe to close twice.
func (f *funcLinks) add(fn int, links []link.Link) {
	for i, l := range links {
		links[i] = sharedLink{l, sync.OnceValue(l.Close)}
	}
	f.Lock()
	defer f.Unlock()
	if f.byFunc[fn] = append(f.byFunc[fn], links...); slices.Contains(f.dropped, fn) {
		go closeLinks(links) // it was dropped as they went in
	}
}

func (f *funcLinks) isDropped(fn int) bool {
	f.Lock()
	defer f.Unlock()
	return slices.Contains(f.dropped, fn)
}

// forget is for links that are closed.
func (f *funcLinks) forget() {
	f.Lock()
	defer f.Unlock()
	clear(f.byFunc)
}

// Drop starts to take out the marks of one function of a call tree.
func (s *Stream) Drop(fn int) {
	s.funcs.Lock()
	defer s.funcs.Unlock()
	s.funcs.dropped = append(s.funcs.dropped, fn)
	go closeLinks(s.funcs.byFunc[fn]) // Close waits for it
}

// Outside returns how many calls have begun at a marked site, beneath no root.
func (s *Stream) Outside(site int) (calls uint64) {
	_ = s.maps[bpfgen.OutsideMap].Lookup(uint32(site), &calls) // every site has an element
	return calls
}
