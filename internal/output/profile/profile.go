// Package profile sums the stacks of hits, for flame graphs and pprof.
package profile

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode"

	pprof "github.com/google/pprof/profile"

	"github.com/goprobe/goprobe/internal/ir"
)

// cutFrame stands for the callers that a cut stack lacks, so that its outermost
// known frame is not taken for a root.
var cutFrame = ir.Frame{Func: "[cut]"}

// Profile adds up the weights of hits by event and stack.
type Profile struct {
	// Name and Unit say what a weight is.
	Name, Unit string

	start   time.Time
	frames  []ir.Frame
	ids     map[ir.Frame]int
	samples []*sample
	byKey   map[string]*sample
	key     []byte
	stack   []int
}

type sample struct {
	event  string
	frames []int // indexes into Profile.frames, innermost first
	weight big.Int
}

// New returns an empty profile that starts now.
func New() *Profile {
	return &Profile{Name: "hits", Unit: "count", start: time.Now(), ids: map[ir.Frame]int{}, byKey: map[string]*sample{}}
}

// Add takes in one hit. It keeps no reference to the stack's slice, or to the weight.
func (p *Profile) Add(event string, stack ir.Stack, weight *big.Int) {
	p.stack = p.stack[:0]
	for _, f := range stack.Frames {
		p.stack = append(p.stack, p.intern(f))
	}
	if stack.Cut != "" && stack.Cut != ir.DepthReached || len(stack.Frames) == 0 {
		p.stack = append(p.stack, p.intern(cutFrame))
	}
	p.key = append(append(p.key[:0], event...), 0)
	for _, id := range p.stack {
		p.key = binary.AppendUvarint(p.key, uint64(id))
	}
	s := p.byKey[string(p.key)]
	if s == nil {
		s = &sample{event: event, frames: slices.Clone(p.stack)}
		p.byKey[string(p.key)] = s
		p.samples = append(p.samples, s)
	}
	s.weight.Add(&s.weight, weight)
}

// intern drops run-time addresses, which differ between runs of one program.
func (p *Profile) intern(f ir.Frame) int {
	if f.Func == "" {
		f.Func = fmt.Sprintf("%#x", f.Addr)
	}
	f.Addr, f.Module, f.Offset = 0, "", 0
	id, ok := p.ids[f]
	if !ok {
		id = len(p.frames)
		p.ids[f] = id
		p.frames = append(p.frames, f)
	}
	return id
}

// WriteFolded writes one sorted line for each stack: its functions from the
// outermost in, joined by semicolons, then a space and its weight. If several
// events were hit, each line starts with its event.
func (p *Profile) WriteFolded(w io.Writer) error {
	several := slices.ContainsFunc(p.samples, func(s *sample) bool { return s.event != p.samples[0].event })
	weights := map[string]*big.Int{}
	for _, s := range p.samples {
		var names []string
		if several {
			names = append(names, foldedName(s.event))
		}
		for _, id := range slices.Backward(s.frames) {
			names = append(names, foldedName(p.frames[id].Func))
		}
		line := strings.Join(names, ";")
		sum := cmp.Or(weights[line], new(big.Int))
		weights[line] = sum.Add(sum, &s.weight)
	}
	out := bufio.NewWriter(w)
	for _, line := range slices.Sorted(maps.Keys(weights)) {
		fmt.Fprintln(out, line, weights[line])
	}
	return out.Flush()
}

// foldedName keeps a name from splitting a frame or a line. The format has no
// escapes, and names such as Rust's [u8; 4] do hold semicolons.
func foldedName(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ';':
			return ','
		case !unicode.IsPrint(r):
			return '?'
		}
		return r
	}, name)
}

// WritePprof writes a compressed profile for go tool pprof. Each sample has an
// "event" label.
func (p *Profile) WritePprof(w io.Writer) error {
	kind := &pprof.ValueType{Type: p.Name, Unit: p.Unit}
	// The flags tell pprof that there is no binary to look for.
	mapping := &pprof.Mapping{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}
	out := &pprof.Profile{
		SampleType: []*pprof.ValueType{kind}, PeriodType: kind, Period: 1,
		TimeNanos: p.start.UnixNano(), DurationNanos: int64(time.Since(p.start)),
		Mapping: []*pprof.Mapping{mapping},
	}
	funcs := map[[2]string]*pprof.Function{}
	for id, f := range p.frames {
		fn := funcs[[2]string{f.Func, f.File}]
		if fn == nil {
			fn = &pprof.Function{ID: uint64(len(funcs) + 1), Name: f.Func, Filename: f.File}
			funcs[[2]string{f.Func, f.File}] = fn
			out.Function = append(out.Function, fn)
		}
		out.Location = append(out.Location, &pprof.Location{
			ID: uint64(id + 1), Mapping: mapping, Line: []pprof.Line{{Function: fn, Line: int64(f.Line)}},
		})
	}
	for _, s := range p.samples {
		if !s.weight.IsInt64() {
			return fmt.Errorf("a stack's %s add up to %v, more than a pprof profile holds: use --folded, or leave out the largest with --where", p.Name, &s.weight)
		}
		ps := &pprof.Sample{Value: []int64{s.weight.Int64()}, Label: map[string][]string{"event": {s.event}}}
		for _, id := range s.frames {
			ps.Location = append(ps.Location, out.Location[id])
		}
		out.Sample = append(out.Sample, ps)
	}
	return out.Write(w)
}
