package fetch

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/internal/lang/all"
	"github.com/goprobe/goprobe/probespec"
)

// frame compiles values at one site.
type frame struct {
	*request
	*lang.Frame
	// start is the frame at the entry of the same call, for a return.
	start *frame
	// intoOwned is set once a value has gone to an element of a parameter's own
	// vector, which the function may have freed or changed by its return.
	intoOwned bool
}

func (r *request) newFrame(site *Site) *frame {
	f := &frame{request: r, Frame: &lang.Frame{File: r.file, Site: site, Of: all.Of, Note: r.note}}
	if caveat := f.Lang().Caveat(f.Frame); caveat != "" {
		r.note("%s", caveat)
	}
	if site.IsReturn() && site.Start != nil {
		f.start = r.newFrame(site.Start)
		f.Entered = f.start.Frame
	}
	return f
}

// arg compiles one value of the spec, all but its name.
func (f *frame) arg(arg probespec.Arg) (ir.Arg, error) {
	if entry, ok := arg.Value.(*probespec.Entry); ok {
		if f.start == nil {
			return ir.Arg{}, f.needsReturn(entry)
		}
		arg.Value = entry.X
		return f.argAtEntry(arg)
	}
	f.intoOwned = false
	o, err := f.eval(arg.Value, wantsType(arg.Type))
	if err != nil {
		return ir.Arg{}, err
	}
	sh := f.newShaper()
	value, err := sh.show(o, arg)
	if err != nil {
		return ir.Arg{}, err
	}
	if (sh.needsEntry || f.intoOwned) && f.start != nil {
		return f.argAtEntry(arg)
	}
	if cause := unreadableCause(&value); cause != "" {
		return ir.Arg{}, f.unreadable(arg.Value, o, cause)
	}
	if depth(&value) > ir.MaxExprDepth {
		return ir.Arg{}, f.errorf(arg.Value.Pos(), "this value takes more than %d steps to reach", ir.MaxExprDepth).
			Hint("start from a variable that is nearer to it")
	}
	return ir.Arg{Value: value}, nil
}

func (f *frame) argAtEntry(arg probespec.Arg) (ir.Arg, error) {
	out, err := f.start.arg(arg)
	out.AtEntry = true
	return out, err
}

// wantsType reports whether a data symbol's declared type matters, which it
// does not if the spec gives a size.
func wantsType(t *probespec.Type) bool { return t == nil || t.Bits == 0 && t.Count == 0 }

func depth(v *ir.Value) int {
	deepest := 0
	v.Walk(func(v *ir.Value) { deepest = max(deepest, v.X.Depth(), v.Len.Depth()) })
	return deepest
}

// unreadable refuses v, and says where or how it can be had.
func (f *frame) unreadable(v probespec.Value, o lang.Object, cause string) error {
	err := f.errorf(v.Pos(), "%s cannot be read at %s: %s", v, f.Where(), cause)
	if cause == ir.OptimizedOut {
		err.Msg = fmt.Sprintf("%s is optimized out at %s", v, f.Where())
	}
	if o.Hint != "" {
		err.Hint("%s", o.Hint)
	}
	return &unreadableError{spec: err, cause: cause, addHints: func() {
		if o.Variable != nil && f.Scope() != nil {
			f.hintLiveLines(err, o.Variable)
		}
	}}
}

func (f *frame) hintLiveLines(err *probespec.Error, v *debuginfo.Variable) {
	const nearest = 3
	scope := f.Scope()
	var lines []string
	for _, line := range scope.LiveLines(v, nearest) {
		lines = append(lines, path.Base(scope.Func.Decl().File)+":"+strconv.Itoa(line))
	}
	if len(lines) > 0 {
		err.Hint("%s is live at %s", v.Name, strings.Join(lines, ", "))
	} else if !v.External && scope.Func.Optimised() {
		err.Hint("no line of this function keeps %s where a probe can read it; building with less optimisation would", v.Name)
	}
}

func (f *frame) needsReturn(v probespec.Value) error {
	err := f.errorf(v.Pos(), "%s needs a return probe", v)
	if point := f.spec.Point; point.Kind == probespec.AtEntry && !point.Return {
		return err.Hint("probe %s%%return", point.String())
	}
	return err.Hint("probe FUNCTION%%return")
}

// needsDWARF refuses what only debug info can tell.
func (f *frame) needsDWARF(v probespec.Value) *probespec.Error {
	data, err := f.DWARF()
	why := fmt.Sprintf("%s has none for the variables of %s", f.Name, f.Where())
	switch {
	case errors.Is(err, debuginfo.ErrNoDWARF):
		why = f.Name + " has none"
	case err != nil:
		why = err.Error()
	}
	if f.Func != nil && f.Func.Folded {
		return f.errorf(v.Pos(), "%s cannot be read: the function was folded into %s, and only that is described", v, f.Func.Name).
			Hint("$arg1 and the like need no debug info")
	}
	fault := f.errorf(v.Pos(), "%s needs debug info (DWARF), and %s", v, why)
	if data != nil {
		fault.Hints = append(fault.Hints, data.Gaps()...)
	}
	return fault.Hint("build with -g, install the debug package, or give --debug-dir; $arg1 and @symbol need none")
}
