package tracer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/goprobe/goprobe/internal/backend/bpfgen"
	"github.com/goprobe/goprobe/internal/compile"
	"github.com/goprobe/goprobe/internal/compile/check"
	"github.com/goprobe/goprobe/internal/compile/returns"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/internal/output/calltree"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

// PrepareCalls is Prepare for the call trees whose roots are the specs of o.Source.
// o.Where picks among the root calls.
func PrepareCalls(ctx context.Context, o Options, which compile.TreeOptions) (_ *Plan, _ *ir.Tree, err error) {
	bpfgen.Preload()
	o.Source.Process = returns.Process{PID: o.Scope.PID, Follow: o.Scope.Follow}
	if len(o.Scope.Command) > 0 {
		o.Source.Process.Command = o.Scope.Command[0]
	}
	homes, err := o.Source.homes(ctx)
	if err != nil {
		return nil, nil, err
	} else if len(homes) > 1 {
		return nil, nil, fmt.Errorf("the roots must be in one file, and are in %s and %s", homes[0].Binary, homes[1].Binary)
	}
	binary, err := o.Source.Open(ctx, homes[0].Binary, o.Log)
	if err != nil {
		return nil, nil, err
	}
	p := &Plan{}
	p.files = append(p.files, binary)
	tree, err := p.addTree(binary, o, which)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		p.Close()
		return nil, nil, err
	}
	return p, tree, nil
}

func (p *Plan) addTree(binary *compile.Binary, o Options, which compile.TreeOptions) (*ir.Tree, error) {
	run := &check.Run{Where: o.Where}
	o.Source.Run = run
	tree, err := o.Source.compileTree(binary, which)
	for err == nil && run.Seek([]ir.Probe{tree.Probe}) {
		tree, err = o.Source.compileTree(binary, which)
	}
	if err != nil {
		return nil, err
	}
	o.Log.Notes(tree.Probe.Notes)
	p.sources = sourcesIn(binary, []ir.Probe{tree.Probe})
	if err := p.setBudget(o.Budget); err != nil {
		return nil, err
	}
	request := stream.Options{
		Sources: p.sources, Where: o.Where, MaxString: cmp.Or(o.MaxString, DefaultMaxString),
		Process: o.Scope.hasProcess(), Launched: o.Scope.Command != nil, Follow: o.Scope.Follow, Cgroup: o.Scope.Cgroup,
	}
	if request.Filters, err = run.Bind(p.probes()); err != nil {
		return nil, err
	}
	if p.request, err = stream.Prepare(request); err != nil {
		return nil, err
	}
	return tree, p.request.CheckMachine()
}

func (s Source) compileTree(binary *compile.Binary, which compile.TreeOptions) (*ir.Tree, error) {
	functions := binary.NewTree(s.Options, which)
	for _, spec := range s.Specs {
		if err := functions.AddRoot(spec.Spec); err != nil {
			return nil, spec.Locate(err)
		}
	}
	return functions.Finish()
}

// TreeSink is where call trees go.
type TreeSink interface {
	// PrintTree is given a tree that is valid only during the call.
	PrintTree(*calltree.Tree) error
	Flush() error
}

// Trees is a Sink that makes call trees of a session's hits.
type Trees struct {
	session *Session
	builder *calltree.Builder
	sink    TreeSink
	// inspect finds abandoned calls, when it is time to.
	inspect func()
	// left is how many more trees are wanted. It wraps around for "all".
	left    uint64
	failure error
	// total and probes sum the times of the trees.
	total, probes uint64
	// paused is the time that the probes were out since the last tree.
	paused uint64
}

// errEnough ends the reading once the last tree that was asked for is out.
var errEnough = errors.New("enough trees")

// NewTrees comes before Begin. It hides calls shorter than minTime, and ends the
// run after count trees unless that is 0.
func (s *Session) NewTrees(tree *ir.Tree, sink TreeSink, minTime time.Duration, count uint64) (*Trees, error) {
	t := &Trees{session: s, sink: sink, left: count}
	o := calltree.Options{MinTime: minTime, Emit: t.emit, Drop: func(funcs []int) {
		for _, fn := range funcs {
			s.Stream.Drop(fn)
		}
		s.Log.Printf(Note, "%s is dropped: its calls are so many that they would swamp the trees; --skip leaves it out from the start", tree.Funcs[funcs[0]].Name)
	}}
	var err error
	if o.Emulated, o.Stepped, err = s.Stream.TrapCost(); err != nil {
		return nil, err
	}
	t.builder = calltree.NewBuilder(tree, o)
	s.Go(func(ctx context.Context) { s.watchOutside(ctx, tree) })
	return t, nil
}

func (t *Trees) emit(tree *calltree.Tree) {
	if t.failure != nil {
		return
	}
	t.total, t.probes = t.total+tree.Duration(), t.probes+tree.Probes
	tree.Paused, t.paused = t.paused, 0
	t.failure = t.sink.PrintTree(tree)
	if t.left--; t.left == 0 && t.failure == nil {
		t.failure = errEnough
	}
}

// Take adds a hit to its tree.
func (t *Trees) Take(h *hit.Hit, _ *ir.Stack) error {
	if h.Paused > 0 {
		t.builder.Pause(h.Record.Uint64(hit.LostAt))
		t.paused += h.Paused
	}
	t.builder.Add(h)
	return t.failure
}

// Flush flushes the trees that have ended.
func (t *Trees) Flush() error {
	if t.failure != nil { // Take has returned it
		return t.sink.Flush()
	}
	t.inspect()
	return cmp.Or(t.failure, t.sink.Flush())
}

// Read reads to the end of the run, and then gives the trees that have not ended.
// It closes the reader, and returns its totals.
func (t *Trees) Read(r *Reader) (hits, lost uint64, err error) {
	s := t.session
	var ended uint64 // the reading may end much later
	s.Go(func(ctx context.Context) {
		<-ctx.Done()
		ended = monotonic.Now()
	})
	t.inspect = r.inspector(t.builder)
	err = r.Read(t)
	if hits, lost = r.Close(); err == nil {
		if s.pausedSinceLastHit() {
			t.builder.Pause(lost)
		}
		p := s.processOf(t.builder.Tree)
		// A process that has ended may not have been reaped.
		t.builder.Finish(ended, lost, func(tree *calltree.Tree) bool { return errors.Is(s.Cause(), ErrProcessDone) || p.HasEnded(tree) })
		err = t.failure
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	if hits+lost == 0 {
		s.Log.Printf(Note, "there is no tree; a root call that began before the trace has none")
	}
	if n := t.builder.Omitted; n > 0 {
		s.Log.Printf(Warning, "%d calls found no room in their trees, which count them as lost; keep fewer with --min-time, --levels or --skip", n)
	}
	if t.total > 0 {
		s.Log.Printf(Info, "about %.0f%% of the time shown is the probes' own", 100*float64(t.probes)/float64(t.total))
	}
	return hits, lost, errors.Join(err, t.sink.Flush())
}
