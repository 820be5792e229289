package fetch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goprobe/goprobe/internal/binary"
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/check"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// request is the work of one call of Args.
type request struct {
	file   *binary.File
	spec   *probespec.Spec
	notes  []string
	extent Extent
	types  map[lang.TypeKey]*typeNode
	// moreTypes is the DWARF of --types.
	moreTypes []*debuginfo.Data
	// printed has, while a run's values are sought, each name that the run prints.
	// Those of other specs are nil.
	printed map[string]*probespec.Arg
}

// item is one value of a spec, once $params and its like are expanded.
type item struct {
	probespec.Arg
	// optional is set for a value that the spec did not name itself.
	optional bool
}

// unreadableError refuses a value that exists but cannot be read at a site.
type unreadableError struct {
	spec *probespec.Error
	// cause is what a hit shows in place of the value.
	cause string
	// addHints gives spec the lines at which the value can be read. Finding them
	// is slow, so it waits until the error is known to be shown. It reads the file.
	addHints func()
}

func (e *unreadableError) Error() string { return e.spec.Error() }
func (e *unreadableError) Unwrap() error { return e.spec }

// Args returns the values of spec at each site of one probe, and notes for the
// user. Every site gets the same names in the same order. A value that only
// some sites have is ir.Unavailable at the rest, and one that none has is a
// *probespec.Error.
func (b *Binary) Args(spec *probespec.Spec, sites []Site) (args [][]ir.Arg, notes []string, err error) {
	return b.ArgsFor(nil, spec, sites)
}

// ArgsFor is Args, and then as hidden arguments what a run seeks. run may be nil.
func (b *Binary) ArgsFor(run *check.Run, spec *probespec.Spec, sites []Site) (args [][]ir.Arg, notes []string, err error) {
	defer func() {
		if unreadable, ok := errors.AsType[*unreadableError](err); ok {
			unreadable.addHints()
		}
	}()
	r := b.newRequest(spec)
	frames := make([]*frame, len(sites))
	for i := range sites {
		frames[i] = r.newFrame(&sites[i])
	}
	items, err := expand(spec.Args, frames)
	if err != nil {
		return nil, nil, err
	}
	sources := make([]string, len(items))
	for i := range items {
		if sources[i] = items[i].source(); !items[i].optional {
			items[i].Arg = split(spec.Text, items[i].Arg, frames)
		}
	}
	names := nameItems(items)
	args = make([][]ir.Arg, len(sites))
	for i, it := range items {
		column, err := r.column(it, frames)
		if err != nil {
			return nil, nil, err
		}
		for site, arg := range column {
			arg.Name, arg.Source = names[i], sources[i]
			args[site] = append(args[site], arg)
		}
	}
	if run != nil && len(sites) > 0 {
		err = r.seek(run, items, frames, args)
	}
	return args, r.notes, err
}

func (b *Binary) newRequest(spec *probespec.Spec) *request {
	if b.types == nil {
		b.types = map[lang.TypeKey]*typeNode{}
	}
	return &request{extent: b.Extent, types: b.types, moreTypes: b.MoreTypes, file: b.File, spec: spec}
}

// WantsFrame reports whether a spec's values are better read after the
// prologue of unoptimised code, at a Body site, than at the Entry. They are if
// it names variables, and nothing that depends on the caller's registers.
func WantsFrame(spec *probespec.Spec) bool {
	variables, registers := false, false
	walk(spec, func(v probespec.Value) {
		switch v := v.(type) {
		case *probespec.Variable:
			variables = true
		case *probespec.Register:
			registers = true
		case *probespec.Builtin:
			variables = variables || isGroup(v) && v.Name != probespec.BuiltinResults
			registers = registers || v.Name == probespec.BuiltinArg || v.Name == probespec.BuiltinStack
		}
	})
	return variables && !registers
}

// ReadsResult reports whether any value of a spec uses $retval.
func ReadsResult(spec *probespec.Spec) bool {
	reads := false
	walk(spec, func(v probespec.Value) {
		b, ok := v.(*probespec.Builtin)
		reads = reads || ok && (b.Name == probespec.BuiltinRetval || b.Name == probespec.BuiltinResults)
	})
	return reads
}

func walk(spec *probespec.Spec, visit func(probespec.Value)) {
	for _, arg := range spec.Args {
		probespec.Walk(arg.Value, visit)
	}
}

// NeedsEntry overrules WantsFrame for one function: its result is returned in
// memory, at an address that only its first instruction is sure to have.
func (b *Binary) NeedsEntry(spec *probespec.Spec, fn *debuginfo.Function) bool {
	if !ReadsResult(spec) {
		return false
	}
	entry := Site{Kind: Entry, Place: ir.Place{Addr: fn.Entry}, Func: fn, Language: fn.Language}
	exit := entry
	exit.Kind, exit.Start = Return, &entry
	f := b.newRequest(spec).newFrame(&exit)
	return f.Scope() != nil && slices.ContainsFunc(f.Call().Results, func(s lang.Slot) bool { return s.Location.X.Uses(ir.OpEntry) })
}

// operand returns the value that v leads on from, or nil.
func operand(v probespec.Value) probespec.Value {
	_, isCast := v.(*probespec.Cast)
	if all := probespec.Operands(v); len(all) > 0 && (isCast || !check.IsComputed(v)) {
		return all[0]
	}
	return nil
}

func isGroup(v *probespec.Builtin) bool {
	return v.Name == probespec.BuiltinParams || v.Name == probespec.BuiltinLocals || v.Name == probespec.BuiltinVars || v.Name == probespec.BuiltinResults
}

func (it item) source() string {
	if v, ok := it.Value.(*probespec.Variable); ok && it.optional {
		return v.Name.Text
	}
	return it.Value.String()
}

// expand replaces $params, $locals and $vars by what any of the sites has.
func expand(args []probespec.Arg, frames []*frame) ([]item, error) {
	var items []item
	taken := map[string]bool{}
	for _, arg := range args {
		if arg.Name.Text == "" {
			taken[arg.Value.String()] = true
		}
	}
	for _, arg := range args {
		group, ok := arg.Value.(*probespec.Builtin)
		if !ok || !isGroup(group) {
			items = append(items, item{Arg: arg})
			continue
		}
		var failures []error
		for _, f := range frames {
			values, err := f.group(group)
			if err != nil && !f.Globbed {
				failures = append(failures, err)
			}
			for _, v := range values {
				it := item{Arg: probespec.Arg{Span: arg.Span, Value: v}, optional: true}
				if !taken[it.source()] {
					taken[it.source()] = true
					items = append(items, it)
				}
			}
		}
		if len(failures) > 0 && len(failures) == len(frames) {
			return nil, failures[0]
		}
	}
	return items, nil
}

// column compiles one value for every site.
func (r *request) column(it item, frames []*frame) ([]ir.Arg, error) {
	column := make([]ir.Arg, len(frames))
	var failure error
	failed, tolerated := 0, it.optional
	for i, f := range frames {
		arg, err := f.arg(it.Arg)
		if err == nil {
			column[i] = arg
			continue
		}
		var unreadable *unreadableError
		var fault *probespec.Error
		cause := "not at this site"
		switch {
		case errors.As(err, &unreadable):
			cause, failure, tolerated = unreadable.cause, unreadable, tolerated || f.Globbed
		case !errors.As(err, &fault):
			return nil, err
		case failure == nil:
			failure = err
		}
		column[i].Value = lang.Unavailable(cause)
		failed++
	}
	switch {
	case failed == 0 || it.optional:
	case failed < len(frames):
		r.note("%s cannot be read at %d of %d sites: %v", it.source(), failed, len(frames), failure)
	case tolerated:
		r.note("%v", failure)
	default:
		return nil, failure
	}
	return column, nil
}

func (r *request) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func (r *request) errorf(at probespec.Span, format string, args ...any) *probespec.Error {
	return r.spec.Errorf(at, format, args...)
}

// unreadableCause says why no part of v can be read, or is "" if some can.
func unreadableCause(v *ir.Value) string {
	if v.Kind == ir.Unavailable {
		return v.Text
	}
	if v.Kind != ir.Struct && v.Kind != ir.List || v.Len != nil {
		return ""
	}
	if v.Elem != nil && v.Loop == nil {
		return unreadableCause(v.Elem)
	}
	cause := ""
	for i := range v.Fields {
		if cause = unreadableCause(&v.Fields[i].Value); cause == "" {
			break
		}
	}
	return cause
}
