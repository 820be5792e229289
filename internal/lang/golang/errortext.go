package golang

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/gotype"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// A format builds the text that a method of o would return, as parts of an ir.Join.
type format func(w *writer, o lang.Object) ir.Value

// writer builds the text of one type.
type writer struct {
	*lang.Frame
	sh lang.DeepShaper
	// unknown is set if the type is not as its format expects.
	unknown bool
}

// joinError returns what Error would, or null if present is 0.
func joinError(f *lang.Frame, sh lang.DeepShaper, present, typ, data *ir.Expr) ir.Value {
	text := (&writer{Frame: f, sh: sh}).call("Error", errorFormats, typ, data)
	text.Kind, text.Bound = ir.Join, 0
	return ir.NullOr(present, text)
}

// call returns the result of a method of the dynamic type typ, by that type's format.
func (w *writer) call(method string, formats map[string]format, typ, data *ir.Expr) ir.Value {
	f := w.Frame
	return w.sh.Refer(lang.TypeKey{Use: "go method " + method}, typ, data, 0, func(sh lang.DeepShaper) ir.Value {
		types, _ := f.GoTypes() // no format is reached without them
		unknown := lang.Unavailable("only the program can call " + method + " on its type")
		unknown.Fields = []ir.Field{{Value: dynamicName(f, ir.Var(0))}}
		cases := newByType[target](types)
		for _, d := range types.Having([]string{method}) {
			held, inWord := d, d.IsDirect()
			if inWord && d.Kind() == reflect.Pointer {
				held, inWord = d.Elem(), false
			}
			if text, ok := formatted(f, sh, formats, held, inWord); ok {
				cases.add(d, target{held.Type(), inWord}, func() ir.Value { return text })
			}
		}
		return cases.choice(unknown)
	})
}

// formatted applies the format of a type to the data word, which is variable 1.
func formatted(f *lang.Frame, sh lang.DeepShaper, formats map[string]format, d gotype.Descriptor, inWord bool) (ir.Value, bool) {
	build := formats[d.Name()]
	if build == nil {
		return ir.Value{}, false
	}
	o := lang.Object{Place: lang.Pointee(ir.Var(1), ""), Type: d.Type()}
	if inWord {
		o.Location = lang.ValueOf(ir.Var(1))
	}
	w := &writer{Frame: f, sh: sh}
	text := build(w, o)
	return text, !w.unknown
}

func (w *writer) fail() ir.Value {
	w.unknown = true
	return ir.Value{Kind: ir.Null}
}

// field returns a member of o by a path with dots, which follow pointers. An empty path is o.
func (w *writer) field(o lang.Object, path string) lang.Object {
	for _, name := range strings.FieldsFunc(path, func(r rune) bool { return r == '.' }) {
		if o.Type.Kind == debuginfo.Pointer {
			o = w.Follow(o)
		}
		member, ok := w.Only(o, name)
		if !ok {
			w.unknown = true
			return o
		}
		o = member
	}
	return o
}

// number reads an integer, or the first word of something larger.
func (w *writer) number(o lang.Object) *ir.Expr {
	size := o.Type.Size()
	if !lang.IsInteger(o.Type) {
		size = w.WordSize()
	}
	x, cause := o.Bits(8*size, o.Type.Signed())
	if cause != "" {
		return ir.Fail(cause)
	}
	return x
}

// isSet tests whether a string, a slice, an interface, a pointer or a number is other than zero.
func (w *writer) isSet(o lang.Object) *ir.Expr {
	if seq := w.Meaning(o).Sequence; seq != nil && seq.Cause == "" {
		return seq.Length
	}
	return w.number(o)
}

// sequence returns the elements of a string or a slice.
func (w *writer) sequence(o lang.Object) *lang.Sequence {
	if seq := w.Meaning(o).Sequence; seq != nil && seq.Cause == "" {
		return seq
	}
	w.unknown = true
	return &lang.Sequence{Data: ir.Const(0), Length: ir.Const(0), Elem: o.Type}
}

func decimal(x *ir.Expr) ir.Value { return ir.Value{Kind: ir.Signed, Size: 8, X: x} }

// plain is the format of a string, an integer or an error.
func plain(w *writer, o lang.Object) ir.Value {
	switch {
	case isInterface(o.Type):
		return method("Error", errorFormats)(w, o)
	case o.Type.Kind == debuginfo.Int || o.Type.Kind == debuginfo.Uint:
		return decimal(w.number(o))
	default:
		seq := w.sequence(o)
		w.unknown = w.unknown || !seq.Text
		return ir.Value{Kind: ir.String, X: seq.Data, Len: seq.Length}
	}
}

// method is the format of an interface, by one of its methods.
func method(name string, formats map[string]format) format {
	return func(w *writer, o lang.Object) ir.Value {
		if !isInterface(o.Type) {
			return w.fail()
		}
		i, cause := readInterface(w.Frame, o)
		if cause != "" {
			return w.fail()
		}
		return w.call(name, formats, ir.Check(i.first, i.typ, "it wraps a nil value"), i.data)
	}
}

var placeholder = regexp.MustCompile(`\{([\w.]*)(?::(\w+))?\}`)

// text is a format in which {Field} stands for a member and {} for the value itself.
// {Field:verb} shows it by one of verbs.
func text(template string) format {
	return func(w *writer, o lang.Object) ir.Value {
		var parts []ir.Value
		end := 0
		for _, at := range placeholder.FindAllStringSubmatchIndex(template, -1) {
			show := plain
			if at[4] >= 0 {
				show = verbs[template[at[4]:at[5]]]
			}
			parts, end = append(parts, ir.Literal(template[end:at[0]]), show(w, w.field(o, template[at[2]:at[3]]))), at[1]
		}
		return ir.Concat(append(parts, ir.Literal(template[end:]))...)
	}
}

// ifSet is one of two formats, as a member is set or not.
func ifSet(path string, yes, no format) format {
	return func(w *writer, o lang.Object) ir.Value {
		return ir.When(w.isSet(w.field(o, path)), yes(w, o), no(w, o))
	}
}

// without is a format for the version of a type that lacks a member.
func without(name string, build format) format {
	return func(w *writer, o lang.Object) ir.Value {
		if _, has := w.Only(o, name); has {
			return w.fail()
		}
		return build(w, o)
	}
}

// optional is a text that is there only if a member is set.
func optional(path, template string) format { return ifSet(path, text(template), text("")) }

// inTurn is several formats in a row.
func inTurn(formats ...format) format {
	return func(w *writer, o lang.Object) ir.Value {
		var parts []ir.Value
		for _, part := range formats {
			parts = append(parts, part(w, o))
		}
		return ir.Concat(parts...)
	}
}

// byNumber is the format that a member's value picks. A missing or nil one is unreadable.
func byNumber(path string, formats ...format) format {
	return func(w *writer, o lang.Object) ir.Value {
		choice := ir.Value{Kind: ir.Choice, Size: 8, X: w.number(w.field(o, path))}
		for i, build := range formats {
			if build != nil {
				choice.Fields = append(choice.Fields, ir.Field{Match: []uint64{uint64(i)}, Value: build(w, o)})
			}
		}
		choice.Fields = append(choice.Fields, ir.Field{Value: unspelled(w, o)})
		return choice
	}
}

// oneOf is the format of a number that has a name.
func oneOf(names []string) format {
	formats := make([]format, len(names))
	for i, name := range names {
		if name != "" {
			formats[i] = text(name)
		}
	}
	return byNumber("", formats...)
}

// unspelled is the format of what cannot be worked out from outside the program.
func unspelled(w *writer, _ lang.Object) ir.Value {
	unknown := lang.Unavailable("only the program can spell this value of its type")
	unknown.Fields = []ir.Field{{Value: dynamicName(w.Frame, ir.Var(0))}}
	return unknown
}

// each is a part for each of count things that lie stride bytes apart. In part,
// variable 0 is the address and variable 1 is 0 for the first.
func each(first, count *ir.Expr, stride int64, part ir.Value) ir.Value {
	loop, index := ir.Stride(first, count, stride, lang.MaxTurns).Counting(ir.Const(0), 1)
	loop.Items = append(loop.Items, index)
	return ir.Value{Kind: ir.List, Loop: loop, Bound: lang.MaxTurns, Elem: &part}
}

// separated is each, with a text between the parts.
func separated(first, count *ir.Expr, stride int64, separator string, part ir.Value) ir.Value {
	return each(first, count, stride, ir.Concat(ir.When(ir.Var(1), ir.Literal(separator), ir.Literal("")), part))
}
