package golang

import (
	"reflect"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/binary/gotype"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// interfaceContents shows an interface as its dynamic type and value, or as an error's text.
func interfaceContents(f *lang.Frame, o lang.Object) lang.Contents {
	types, err := f.GoTypes()
	if err != nil {
		return lang.Contents{}
	}
	i, cause := readInterface(f, o)
	unless := func(build func(lang.DeepShaper) ir.Value) func(lang.DeepShaper) ir.Value {
		return func(sh lang.DeepShaper) ir.Value {
			if sh.Spend(lang.StringCost); cause != "" {
				return lang.Unavailable(cause)
			}
			return build(sh)
		}
	}
	return lang.Contents{
		Text: unless(func(sh lang.DeepShaper) ir.Value { return joinError(f, sh, i.first, i.typ, i.data) }),
		Show: unless(func(sh lang.DeepShaper) ir.Value {
			var methods []string
			if d, ok := types.Of(o.Type); ok {
				methods = d.Methods()
			}
			key := lang.TypeKey{Use: "go interface " + strings.Join(methods, " ")}
			// A nil interface has the type 0, which makes the reference null.
			return sh.Refer(key, ir.If(i.first, i.typ, ir.Const(0)), i.data, 0, func(sh lang.DeepShaper) ir.Value {
				return lang.Dynamic(dynamicName(f, ir.Var(0)), dynamicValue(f, sh, types, types.Having(methods)))
			})
		}),
	}
}

// byType builds a choice among dynamic types, whose descriptor is variable 0.
// Those with one key share a case.
type byType[Key comparable] struct {
	types *gotype.Table
	cases []ir.Field
	index map[Key]int
}

func newByType[Key comparable](types *gotype.Table) *byType[Key] {
	return &byType[Key]{types: types, index: map[Key]int{}}
}

func (b *byType[Key]) add(d gotype.Descriptor, key Key, build func() ir.Value) {
	i, known := b.index[key]
	if !known {
		i, b.index[key] = len(b.cases), len(b.cases)
		b.cases = append(b.cases, ir.Field{Value: build()})
	}
	b.cases[i].Match = append(b.cases[i].Match, d.Addr-b.types.Start)
}

func (b *byType[Key]) choice(otherwise ir.Value) ir.Value {
	offset := ir.Apply(ir.OpSub, ir.Var(0), ir.Addr(b.types.Start))
	return ir.Value{Kind: ir.Choice, Size: 8, X: offset, Fields: append(b.cases, ir.Field{Value: otherwise})}
}

// target is what the data word of an interface stands for.
type target struct {
	// Type is nil for a bare address.
	*debuginfo.Type
	// inWord is set if the word is the value, and not its address.
	inWord bool
}

// dynamicValue shows an interface whose type, one of candidates, is variable 0 and
// whose data word is variable 1.
func dynamicValue(f *lang.Frame, sh lang.DeepShaper, types *gotype.Table, candidates []gotype.Descriptor) ir.Value {
	data, cases := ir.Var(1), newByType[target](types)
	numbers := map[reflect.Kind]gotype.Descriptor{}
	for _, d := range candidates {
		held, inWord := d, d.IsDirect()
		if inWord && d.Kind() == reflect.Pointer {
			held, inWord = d.Elem(), false
		}
		// Named numbers and strings of one kind look alike.
		if kind := held.Kind(); kind <= reflect.Complex128 || kind == reflect.String {
			if _, seen := numbers[kind]; !seen {
				numbers[kind] = held
			}
			held = numbers[kind]
		}
		switch kind := d.Kind(); {
		case kind == reflect.Interface:
		case kind == reflect.Func || kind == reflect.UnsafePointer:
			cases.add(d, target{}, func() ir.Value { return hexOrNull(f, data) })
		case inWord:
			t := held.Type()
			cases.add(d, target{t, true}, func() ir.Value {
				// Only an address of 0 is null, and a struct that holds nil is not.
				return sh.Refer(lang.TypeKey{Type: t, Use: "go data word"}, ir.If(data, data, ir.Var(0)), data, 1, func(sh lang.DeepShaper) ir.Value {
					return sh.Shape(lang.Object{Place: lang.Place{Location: lang.ValueOf(ir.Var(1))}, Type: t})
				})
			})
		default:
			cases.add(d, target{Type: held.Type()}, func() ir.Value { return sh.Object(data, held.Type(), 1) })
		}
	}
	return cases.choice(lang.Unavailable(foreignType))
}
