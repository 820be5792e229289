package check

import (
	"errors"
	"slices"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
)

// printed finds v among the site's arguments, and failing that asks for it.
func (c *checker) printed(v probespec.Value, use Use) (Operand, *fault) {
	o, f := c.resolve(v)
	if f != nil {
		if o, f = c.sought(probespec.Arg{Value: v}, f); f != nil {
			return o, f
		}
	}
	// What shows as its parts may stand for text or a number, which only the program's types tell.
	var meant probespec.Arg
	switch kind := o.Value.Kind; {
	case o.Value.Format.NamesAddress():
		return o, nil
	case use == AsText && (kind == ir.List && o.Value.Size == 1 || kind == ir.Struct):
		meant = probespec.Arg{Value: v, Type: &probespec.Type{Span: v.Pos(), Kind: probespec.TypeString}}
	case kind == ir.Struct && (use == AsNumber || !c.isFlag):
		zero := probespec.Operand{Span: v.Pos(), Kind: probespec.OperandInt}
		meant = probespec.Arg{Value: &probespec.Binary{Span: v.Pos(), Op: probespec.OpBitOr, X: v, Y: zero.Expr()}}
	default:
		return o, nil
	}
	if plain, f := c.sought(meant, &fault{}); f == nil {
		return plain, nil
	}
	return o, nil
}

// sought returns what was read from the program for want. If nothing was, it notes
// the wish, and returns the program's reason or else otherwise.
func (c *checker) sought(want probespec.Arg, otherwise *fault) (Operand, *fault) {
	s := c.run.find(want)
	if o, ok := c.arg(soughtName(want)); ok {
		s.tested = s.tested || !c.isFlag
		return o, nil
	}
	c.wants = append(c.wants, want)
	if s == nil || s.Err == nil {
		return Operand{}, otherwise
	}
	why, ok := errors.AsType[*probespec.Error](s.Err)
	if !ok || !errors.Is(s.Err, ErrAbsent) || otherwise.err == nil {
		return Operand{}, &fault{cause: s.Err}
	}
	otherwise.hint("%s", why.Msg)
	for _, hint := range why.Hints {
		if !slices.Contains(otherwise.err.Hints, hint) {
			otherwise.hint("%s", hint)
		}
	}
	return Operand{}, otherwise
}

// resolve finds a value by its name, or by the text that the spec has for it,
// and then through members and indexes.
func (c *checker) resolve(v probespec.Value) (Operand, *fault) {
	if o, ok := c.arg(v.String()); ok {
		return o, nil
	}
	switch v := v.(type) {
	case *probespec.Variable:
		for _, reading := range v.Name.Readings() {
			if o, ok := c.arg(reading.Root.Text); ok {
				return c.members(o, reading.Members...)
			}
		}
	case *probespec.Member:
		o, f := c.resolve(v.X)
		if f != nil {
			return o, f
		}
		return c.members(o, v.Name)
	case *probespec.Index:
		o, f := c.resolve(v.X)
		if f != nil {
			return o, f
		}
		return c.element(o, v)
	}
	if o, ok := c.recorded(v); ok {
		return o, nil
	}
	f := c.faultf(v.Pos(), "the probe reads no value named %s", v).choices(v.String(), "values", c.known())
	if f.absent = true; !c.run.seeks {
		f.hint("only what the spec reads can be named here: add it to the spec")
	}
	return Operand{}, f
}

// recorded gives what needs no argument, and what a defined event's own can tell.
func (c *checker) recorded(v probespec.Value) (Operand, bool) {
	switch v := v.(type) {
	case *probespec.Builtin:
		if id, ok := ThreadValue(v); ok {
			return Operand{Value: &id}, true
		}
	case *probespec.Call:
		if o, f := c.resolve(v.X); f == nil && v.Text == nil && !c.run.seeks && o.path != nil && o.Value.IsString() {
			return o.derive(true, ir.Kept{Path: o.path, Unit: o.Value.Unit}.Length()), true
		}
	}
	return Operand{}, false
}

var threadOps = map[probespec.BuiltinName]ir.Op{probespec.BuiltinPID: ir.OpPID, probespec.BuiltinTID: ir.OpTID, probespec.BuiltinCPU: ir.OpCPU}

// ThreadValue returns $pid, $tid or $cpu.
func ThreadValue(v *probespec.Builtin) (ir.Value, bool) {
	op, ok := threadOps[v.Name]
	return ir.Value{Kind: ir.Unsigned, Size: 4, X: &ir.Expr{Op: op}}, ok
}

func (c *checker) known() []string {
	if c.run == nil {
		return nil
	}
	return c.run.Printed
}

func (c *checker) arg(name string) (Operand, bool) {
	i := slices.IndexFunc(c.args, func(a ir.Arg) bool { return a.Name == name })
	if i < 0 {
		i = slices.IndexFunc(c.args, func(a ir.Arg) bool { return a.Source == name && !a.Hidden })
	}
	switch {
	case i < 0:
		return Operand{}, false
	case c.filter:
		return Operand{Value: &c.args[i].Value, path: []int{i}}, true
	case c.args[i].AtEntry:
		return Operand{Value: new(c.args[i].Value.MapExprs(ir.Entry))}, true
	default:
		return Operand{Value: &c.args[i].Value}, true
	}
}

func (c *checker) members(o Operand, names ...probespec.Name) (Operand, *fault) {
	for _, name := range names {
		if o.Value.Kind == ir.Unavailable {
			break
		}
		i := slices.IndexFunc(o.Value.Fields, func(f ir.Field) bool { return f.Name == name.Text })
		if i >= 0 {
			o = c.part(o, i)
			continue
		}
		f := c.faultf(name.Span, "%s has no member %q", describe(o.Value), name.Text)
		if o.Value.Kind == ir.Hex {
			return o, f.hint("pointers are not followed here: read the member in the spec, and use its name")
		}
		return o, f.choices(name.Text, "members", fieldNames(o.Value))
	}
	return o, nil
}

func (c *checker) element(o Operand, index *probespec.Index) (Operand, *fault) {
	switch {
	case o.Value.Kind == ir.Unavailable:
		return o, nil
	case o.Value.Kind != ir.List:
		return o, c.faultf(index.Span, "%s is %s, not an array", index.X, describe(o.Value))
	case index.N < 0 || index.N >= int64(o.Value.Parts()):
		return o, c.faultf(index.Span, "the probe reads %d elements of %s, so none has the index %d", o.Value.Parts(), index.X, index.N)
	}
	return c.part(o, int(index.N)), nil
}

func (c *checker) part(o Operand, i int) Operand {
	out := Operand{Value: o.Value.Part(i), guards: o.guards}
	if o.path != nil {
		out.path = append(slices.Clip(o.path), i)
	}
	if o.Value.Kind == ir.Choice {
		out.guards = append(slices.Clip(o.guards), c.inCases(o, func(field int) bool { return field == i }))
	}
	return out
}

func fieldNames(v *ir.Value) []string {
	var names []string
	for _, f := range v.Fields {
		if f.Name != "" {
			names = append(names, f.Name)
		}
	}
	return names
}
