package tracer

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/goprobe/goprobe/internal/ir"
)

// So many calls beneath no root, within outsideLooks seconds, are worth a warning.
const (
	outsideCalls = 50_000
	outsideLooks = 10
)

// watchOutside warns once if the program pays dearly for calls that no tree shows.
// Their functions are not dropped, as the trees may need them.
func (s *Session) watchOutside(ctx context.Context, tree *ir.Tree) {
	before := make([]uint64, len(tree.Probe.Sites))
	for tick, looks := time.Tick(time.Second), 1; ; looks++ {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		byName, total := map[string]int{}, 0
		for i, site := range tree.Probe.Sites {
			if fn := &tree.Funcs[site.Mark.Func]; site.Mark.Kind.Begins() && !fn.Root {
				calls := s.Stream.Outside(i)
				byName[fn.Name], total = byName[fn.Name]+int(calls-before[i]), total+int(calls-before[i])
				if looks%outsideLooks == 0 {
					before[i] = calls
				}
			}
		}
		if total >= outsideCalls {
			maps.DeleteFunc(byName, func(_ string, calls int) bool { return calls == 0 })
			names := slices.SortedFunc(maps.Keys(byName), func(x, y string) int { return byName[y] - byName[x] })
			s.Log.Printf(Warning, "the program has been slowed by the probes of %d calls outside the root, most of them of %s; lower --levels, or leave those out with --skip",
				total, strings.Join(names[:min(len(names), 4)], ", "))
			return
		}
	}
}
