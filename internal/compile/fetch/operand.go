package fetch

import (
	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/compile/check"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
	"github.com/goprobe/goprobe/probespec"
)

// absentError says that nothing has a name.
type absentError struct{ error }

func (e absentError) Unwrap() []error { return []error{e.error, check.ErrAbsent} }

// derived evaluates what is made from other values.
func (f *frame) derived(v probespec.Value) (lang.Object, error) {
	owned := f.intoOwned
	f.intoOwned = false
	o, err := f.derive(v)
	if err != nil {
		return o, err
	}
	if _, isCall := v.(*probespec.Call); f.intoOwned && f.start != nil && (isCall || check.IsComputed(v)) {
		// A number is as good from the entry, and there it can meet the result.
		if early, err := f.start.eval(v, true); err == nil {
			o, f.intoOwned = early, false
			o.Place = o.Then()
		}
	}
	f.intoOwned = f.intoOwned || owned
	exprs := []*ir.Expr{o.X}
	if o.Fixed != nil {
		exprs = o.Fixed.Exprs()
	}
	for _, x := range exprs {
		if err := check.TooLarge(f.spec.Text, v.Pos(), x); err != nil {
			return o, err
		}
	}
	return o, nil
}

func (f *frame) derive(v probespec.Value) (lang.Object, error) {
	if check.IsComputed(v) {
		result, err := check.Value(f.spec.Text, v, f.operand)
		if err != nil {
			return lang.Object{}, err
		}
		return objectOf(*result.Value, result.Pointer), nil
	}
	switch v := v.(type) {
	case *probespec.Cast:
		return f.convert(v)
	case *probespec.Assertion:
		return f.assert(v)
	case *probespec.Call:
		return f.length(v)
	case *probespec.Slice:
		return f.subrange(v)
	case *probespec.Element:
		return f.element(v, v.Key)
	default:
		return f.step(v)
	}
}

// objectOf lets a value that already has its shape be part of another.
func objectOf(v ir.Value, t *debuginfo.Type) lang.Object {
	switch {
	case v.Kind == ir.Unavailable:
		return lang.Object{Place: lang.Pointee(nil, v.Text)}
	case !v.IsScalar():
		return lang.Object{Fixed: &v}
	}
	o := lang.Number(lang.ValueOf(v.X), v.Kind, v.Size)
	o.Type = t
	return o
}

// operand is the check.Program of the site.
func (f *frame) operand(v probespec.Value, use check.Use) (check.Operand, error) {
	o, err := f.subject(v)
	if err != nil {
		return check.Operand{}, err
	}
	if _, ok := v.(*probespec.AddressOf); ok {
		use = check.AsNumber
	}
	return f.operandOf(o, v, use)
}

func (f *frame) operandOf(o lang.Object, v probespec.Value, use check.Use) (out check.Operand, err error) {
	o = f.plainPointer(f.held(f.Referent(o)))
	sh, arg := f.newShaper(), probespec.Arg{Span: v.Pos(), Value: v}
	// An operand is never shown, so it has no depth.
	defer func(extent Extent) { f.extent = extent }(f.extent)
	f.extent.Deep = false
	var value ir.Value
	if out.Pointer = f.asPointer(o); out.Pointer != nil && use == check.AsNumber {
		value = f.address(o)
	} else if value, err = sh.cast(o, arg); err != nil {
		return out, err
	} else if use == check.AsText && (value.Kind == ir.List && value.Size == 1 || value.Kind == ir.Struct && f.isLibraryText(o)) {
		arg.Type = &probespec.Type{Span: v.Pos(), Kind: probespec.TypeString}
		if value, err = sh.show(o, arg); err != nil {
			return out, err
		}
	}
	if cause := unreadableCause(&value); cause != "" {
		return out, f.unreadable(v, o, cause)
	}
	f.intoOwned = f.intoOwned || sh.needsEntry
	out.Value, out.Untyped = &value, o.Type == nil && value.Kind == ir.Hex && value.Size == 8
	return out, nil
}

// isLibraryText reports whether o is text that shows its members by default.
func (f *frame) isLibraryText(o lang.Object) bool {
	if o.Type == nil {
		return false
	}
	seq := f.Contents(o).Sequence
	return seq != nil && seq.Text
}

// asPointer returns the type of a pointer, or of the one that an array stands for in C.
func (f *frame) asPointer(o lang.Object) *debuginfo.Type {
	if o.Type == nil {
		return nil
	}
	switch t := o.Type.Underlying(); {
	case t.Kind == debuginfo.Pointer:
		return o.Type
	case t.Kind == debuginfo.Array && !f.Of(t.Language).FollowsPointers():
		return f.pointerTo(t.Elem())
	default:
		return nil
	}
}

// address returns where a pointer or an array leads.
func (f *frame) address(o lang.Object) ir.Value {
	x, cause := f.leadsTo(o)
	if cause != "" {
		return lang.Unavailable(cause)
	}
	return ir.Value{Kind: ir.Hex, Size: f.Arch.PtrSize, X: x}
}

func (f *frame) leadsTo(o lang.Object) (x *ir.Expr, cause string) {
	to, _ := f.Target(o)
	if x, ok := to.Address(1); ok {
		return x, ""
	}
	if _, cause = to.Low(8); cause == "" {
		cause = "it is not in memory"
	}
	return nil, cause
}

// integer evaluates an index or a bound.
func (f *frame) integer(v probespec.Value, needs string) (check.Operand, error) {
	return check.Integer(f.spec.Text, v, needs, f.operand)
}
