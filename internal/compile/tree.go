package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/fetch"
	"github.com/goprobe/goprobe/internal/compile/returns"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/text"
	"github.com/goprobe/goprobe/probespec"
)

// TreeOptions say which functions a call tree shows beneath its roots.
type TreeOptions struct {
	// Levels is how many direct calls lead from a root to the farthest of them.
	Levels int
	// Also are globs of functions that count as called by a root. Skip are globs
	// of functions to leave out, with what only they call.
	Also, Skip []string
}

// Tree gathers the functions of a call tree: first the roots, then their callees.
type Tree struct {
	ir.Tree
	// compilation is for the callees, which have no values.
	compilation *compilation
	options     TreeOptions
	skips       []*query
	// bodies is indexed as Funcs is, and is nil for a function in another file.
	bodies   []*body
	seen     map[uint64]bool
	imported map[string]int
	// returns has each function's return instructions, until they are marked.
	returns map[int][]ir.Site
	// stacks and inGo are those of the roots.
	stacks ir.Stacks
	inGo   bool
	// doubtful names the callees whose returns have a note, and untimed the calls
	// into other files that have no marks.
	doubtful, untimed []string
}

// NewTree returns a tree with no functions.
func (b *Binary) NewTree(o Options, which TreeOptions) *Tree {
	t := &Tree{
		compilation: &compilation{Binary: b, Options: o, spec: &probespec.Spec{Point: probespec.Point{Return: true}}},
		options:     which, seen: map[uint64]bool{}, imported: map[string]int{}, returns: map[int][]ir.Site{},
	}
	for _, glob := range which.Skip {
		t.skips = append(t.skips, globQuery(glob))
	}
	return t
}

// AddRoot adds the functions that a spec names. Its values are read at entry.
func (t *Tree) AddRoot(spec *probespec.Spec) error {
	point := &spec.Point
	if point.Return || point.Kind != probespec.AtEntry && point.Kind != probespec.AtAddress {
		return spec.Errorf(point.Span, "a call tree starts at a function's entry").Hint("name a function, with no offset, line or %%return")
	}
	c := &compilation{Binary: t.compilation.Binary, Options: t.compilation.Options, spec: t.compilation.Run.Extend(spec), written: spec}
	c.wantsValues, c.wantsFrame = len(c.spec.Args) > 0, fetch.WantsFrame(c.spec)
	finder := *c
	finder.NoInlines = true
	targets, err := finder.targets()
	if err != nil {
		return err
	}
	for _, found := range targets {
		if t.Probe.Event == "" {
			t.Probe.Group, t.Probe.Event = cmp.Or(spec.Group.Text, defaultGroup(c.info.Path)), cmp.Or(spec.Event.Text, defaultEvent(found.title, point))
			t.Probe.Binary, t.inGo = c.info, found.sites[0].body.hasGoroutine()
		}
		if point.Kind == probespec.AtEntry && !finder.glob {
			bodies, _ := c.search(nameQuery(point.Name.Text))
			c.noteInlined(found, bodies, "no tree is shown for")
		}
		t.Probe.Notes = append(t.Probe.Notes, found.notes...)
		for _, s := range found.sites {
			if err := t.add(c, s.body, true); err != nil && !finder.glob {
				return err
			} else if err != nil {
				finder.failures = append(finder.failures, failure{found.title, err})
			}
		}
	}
	if len(t.Funcs) == 0 {
		return finder.failures[0].err
	}
	t.Probe.Notes = append(t.Probe.Notes, finder.failureNotes()...)
	return nil
}

// Finish adds the callees, level by level.
func (t *Tree) Finish() (*ir.Tree, error) {
	c, done := t.compilation, 0
	for level := 1; level <= max(t.options.Levels, 1); level++ {
		for end := len(t.Funcs); done < end && level <= t.options.Levels; done++ {
			t.addCallees(t.bodies[done])
		}
		if level == 1 {
			if err := t.addAlso(); err != nil {
				return nil, err
			}
		}
		if limit := cmp.Or(c.MaxProbes, DefaultMaxProbes); len(t.Funcs) > limit {
			return nil, fmt.Errorf("level %d brings the functions to %d, past the limit of %d\nlower --levels, leave some out with --skip, or raise the limit with --max-probes",
				level, len(t.Funcs), limit)
		}
	}
	t.Probe.Notes = append(t.Probe.Notes, c.failureNotes()...)
	if len(t.doubtful) > 0 {
		t.notef("not every return of these is caught by a plain probe, as 'goprobe explain' shows for FUNC%%return: %s", some(t.doubtful))
	}
	if len(t.untimed) > 0 {
		t.notef("these calls into other files cannot be timed, so they count as their callers' own time: %s", some(t.untimed))
	}
	if t.stacks == ir.SwitchedStacks && !t.inGo {
		t.notef("the program switches stacks, so a call is shown only if its caller is")
	}
	if !c.exits().TimesImports() && !t.inGo {
		t.notef("calls into other files are not shown, as the file is 32-bit or allows a shadow stack")
	}
	t.markReturns()
	slices.SortStableFunc(t.Probe.Sites, func(x, y ir.Site) int { return cmp.Compare(x.Mark.Kind, y.Mark.Kind) })
	return &t.Tree, nil
}

func (t *Tree) notef(format string, args ...any) {
	t.Probe.Notes = append(t.Probe.Notes, fmt.Sprintf(format, args...))
}

func (t *Tree) addAlso() error {
	for _, glob := range t.options.Also {
		found, _ := t.compilation.functionsLike(glob, "")
		matched := false
		for _, f := range found {
			for _, h := range keep(f.bodies, func(h *body) bool { return !h.inlined && !h.name.isCold() }) {
				matched = true
				t.addCallee(h)
			}
		}
		if !matched {
			return fmt.Errorf("--also %q matches no function of %s that is not inlined", glob, t.compilation.Name())
		}
	}
	return nil
}

func (t *Tree) addCallees(caller *body) {
	if caller == nil || isGoRuntime(caller) && !isGoRuntime(t.bodies[0]) {
		return
	}
	for _, callee := range t.compilation.exits().Callees(caller.entry) {
		if callee.Symbol != "" {
			t.addImported(caller, callee)
			continue
		}
		h := t.compilation.bodyFrom(callee.Entry)
		switch {
		case h == nil || h.hasGoroutine() != t.inGo || plumbing().MatchString(h.name.path):
		case isGoRuntime(h) && !isGoRuntime(caller) && !slices.Contains(goWaits, h.name.path):
		default:
			t.addCallee(h)
		}
	}
}

func (t *Tree) addImported(caller *body, callee returns.Callee) {
	n := symbolName(callee.Symbol)
	switch call := n.path + " from " + caller.name.path; {
	case t.inGo || t.isSkipped(n) || plumbing().MatchString(n.path) || neverReturns().MatchString(n.path):
	case callee.Call != 0:
		t.markCall(n, callee)
	case !slices.Contains(t.untimed, call):
		t.untimed = append(t.untimed, call)
	}
}

var (
	// plumbing is what compilers call of their own accord.
	plumbing = text.LazyPattern(`^(_?mcount|__fentry__|__cyg_profile_func_.*|__tls_get_addr|__errno_location|__x86[._].*|__llvm_retpoline.*|__stack_chk_fail.*|__cxa_.*|_Unwind_.*|.*__rust_no_alloc_shim.*)$`)
	// neverReturns are library functions that a handler may follow, which would look like their return.
	neverReturns = text.LazyPattern(`^(_?exit|abort|__assert_fail|pthread_exit|.*longjmp.*|std::(terminate|__throw_.*|rethrow_exception))$`)
	// goWaits are the only parts of Go's runtime that are shown unasked. The rest
	// runs so often that the whole process would pay for its probes.
	goWaits = []string{"runtime.chanrecv1", "runtime.chanrecv2", "runtime.chansend1", "runtime.selectgo", "runtime.GC"}
)

func isGoRuntime(h *body) bool {
	return h.name.language == debuginfo.Go && (strings.HasPrefix(h.name.path, "runtime.") || strings.HasPrefix(h.name.path, "internal/"))
}

// bodyFrom returns the function that starts at an address, or nil.
func (b *Binary) bodyFrom(entry uint64) *body {
	_, _ = b.debugFile() // for its symbols, if there is one
	if code, ok := b.codeAt(entry); !ok || code.Addr != entry {
		return nil
	}
	return b.bodyAt(entry)
}

func (t *Tree) isSkipped(n name) bool {
	return slices.ContainsFunc(t.skips, func(q *query) bool {
		r, _ := q.match(n)
		return r != noMatch
	})
}

func (t *Tree) addCallee(h *body) {
	if t.isSkipped(h.name) || t.compilation.isNeverCalled(h) {
		return
	}
	if err := t.add(t.compilation, h, false); err != nil {
		t.compilation.failures = append(t.compilation.failures, failure{h.name.path, err})
	}
}
