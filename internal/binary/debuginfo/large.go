package debuginfo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/goprobe/goprobe/internal/binary/cache"
	"github.com/goprobe/goprobe/internal/binary/memlimit"
)

const (
	// largeSize is the bytes of DWARF from which a file is large. A smaller one
	// inflates in a few tenths of a second.
	largeSize = 64 << 20
	// releaseEvery is how much of a large file is read before its pages are let go.
	releaseEvery = 16 << 20
)

// large is what an object has if its DWARF is too much to hold in memory. Its
// sections are inflated into the cache and mapped from there.
type large struct {
	// folder is nil if there is no cache to be had. unused says why a section is not in it.
	folder *cache.Folder
	unused error
	key    cache.Key
	// inflated has the sections that are mapped from the cache.
	inflated [numSections]*cache.Entry
	read     atomic.Int64 // since the last release
	decoded  int          // since the last look at the memory limit
}

// Large reports whether decoding every unit would take seconds.
func (d *Data) Large() bool { return d.main.large != nil }

// size returns that of a section once inflated. Reading it reports any damage.
func (o *object) size(id sectionID) int64 {
	size, _ := o.file.SectionSize(sectionNames[id] + o.suffix)
	return size
}

func (o *object) isCompressed(id sectionID) bool {
	return o.file.IsCompressed(sectionNames[id] + o.suffix)
}

// inflate reads side by side the compressed sections that nearly every probe
// needs. It waits for them, because the file may be unmapped as soon as Open returns.
func (o *object) inflate() {
	var total int64
	for id := range numSections {
		total += o.size(id)
	}
	var ids []sectionID
	for _, id := range [...]sectionID{secInfo, secLine, secLoclists, secLoc, secAbbrev, secStr, secRnglists, secRanges} {
		// Go has lines of its own.
		if o.isCompressed(id) && (id != secLine || o.file.Section(".gopclntab") == nil) {
			ids = append(ids, id)
		}
	}
	if total >= largeSize {
		o.large = &large{}
		ids = o.fromCache(ids)
	}
	if heap := o.total(ids); (o.large != nil || heap >= releaseEvery) && !o.fits(heap, 0) {
		return
	}
	var group sync.WaitGroup
	for _, id := range ids {
		group.Go(func() { _, _ = o.file.SectionData(sectionNames[id] + o.suffix) }) // section reports the error
	}
	group.Wait()
}

func (o *object) total(ids []sectionID) (size int64) {
	for _, id := range ids {
		size += o.size(id)
	}
	return size
}

// fits reports whether so many more bytes can be had, and fails the Data if not.
func (o *object) fits(heap, mapped int64) bool {
	if err := memlimit.Check(uint64(heap), uint64(mapped)); err != nil {
		if heap > 0 && o.large != nil && o.large.unused != nil {
			err = fmt.Errorf("%w; it would need less with the cache, but %w", err, o.large.unused)
		}
		o.d.fail(fmt.Errorf("the debug info is %w", err))
	}
	return !o.d.outOfMemory()
}

func (d *Data) outOfMemory() bool { return errors.Is(d.err, memlimit.ErrExceeded) }

// fromCache maps sections from the cache, which it fills if need be. It returns
// those that it could not.
func (o *object) fromCache(ids []sectionID) (failed []sectionID) {
	l := o.large
	if l.key, l.unused = cache.KeyOf(o.file.BuildID(), o.file.Stat()); l.unused != nil {
		return ids
	}
	if l.folder, l.unused = cache.Open(); l.unused != nil {
		return ids
	}
	if size := o.total(ids); l.folder.InMemory() && !o.fits(size, 0) || !o.fits(0, size) {
		return ids
	}
	var errs [numSections]error
	m := &meter{out: o.d.options.Progress, what: "unpacking"}
	defer m.finish()
	var group sync.WaitGroup
	for _, id := range ids {
		group.Go(func() {
			name := sectionNames[id] + o.suffix
			if l.inflated[id], _ = l.folder.Get(l.key.With(name)); l.inflated[id] != nil {
				return
			}
			if r, size, err := o.file.SectionReader(name); err == nil {
				m.expect(size)
				l.inflated[id], errs[id] = l.folder.Put(l.key.With(name), io.TeeReader(r, &unpacking{o, m}), size)
			}
		})
	}
	group.Wait()
	for _, id := range ids {
		if e := l.inflated[id]; e != nil {
			o.sections[id], o.loaded[id] = e.Data, true
		} else {
			failed, l.unused = append(failed, id), cmp.Or(l.unused, errs[id])
		}
	}
	return failed
}

// unpacking is told of each piece of a section as it is inflated.
type unpacking struct {
	*object
	meter *meter
}

func (u *unpacking) Write(p []byte) (int, error) {
	if u.meter.advance(len(p)); u.large.isDue(len(p)) {
		u.file.Release()
	}
	return len(p), nil
}

func (l *large) isDue(n int) bool {
	if l.read.Add(int64(n)) < releaseEvery {
		return false
	}
	l.read.Store(0)
	return true
}

// reading notes that n bytes are about to be read, so that a pass over a large
// file holds only a little of it. It is safe for concurrent use.
func (o *object) reading(n int) {
	if o.large == nil || !o.large.isDue(n) {
		return
	}
	o.file.Release()
	for _, e := range o.large.inflated {
		if e != nil {
			e.Release()
		}
	}
}

// body returns the unit's entries, for a pass over them all.
func (u *unit) body() []byte {
	u.obj.reading(len(u.data[u.first:]))
	return u.data[u.first:]
}

// mayDecode reports whether there is memory to decode n more bytes.
func (o *object) mayDecode(n int) bool {
	if l := o.large; l != nil && !o.d.outOfMemory() {
		if l.decoded += n; l.decoded >= releaseEvery {
			l.decoded = 0
			o.fits(0, 0)
		}
	}
	return !o.d.outOfMemory()
}

// strings yields .debug_str in pieces that end with a string, and their offsets.
func (o *object) strings() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		all := o.section(secStr)
		var end int
		for start := 0; start < len(all); start = end {
			end = min(start+releaseEvery, len(all))
			end = cmp.Or(bytes.IndexByte(all[end:], 0)+1, len(all)-end) + end
			if o.reading(end - start); !yield(start, all[start:end]) {
				return
			}
		}
	}
}

// ShortStrings returns the strings of up to n bytes. Most names are among them,
// and it decodes no unit.
func (d *Data) ShortStrings(n int) []string {
	var short []string
	for _, piece := range d.main.strings() {
		for s := range bytes.SplitSeq(piece, []byte{0}) {
			if len(s) <= n {
				short = append(short, string(s))
			}
		}
	}
	return short
}

func (o *object) close() (err error) {
	if o.large != nil {
		for _, e := range o.large.inflated {
			if e != nil {
				err = errors.Join(err, e.Close())
			}
		}
	}
	return err
}
