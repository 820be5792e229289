package gotype

import (
	"reflect"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
)

// Type returns the type with the members that Go's DWARF would give it. A map or
// a channel is a pointer to void.
func (d Descriptor) Type() *debuginfo.Type {
	if t := d.table.types[d.Addr]; t != nil {
		return t
	}
	kind, word := d.Kind(), int64(d.table.word)
	t := debuginfo.Type{Name: d.Name(), Language: debuginfo.Go, GoKind: uint8(kind), RuntimeType: d.Addr - d.table.Start}
	o := debuginfo.Outline{Size: d.size()}
	elem := func() *debuginfo.Type { return d.Elem().Type() }
	words := func(members ...debuginfo.Member) {
		for i := range members {
			members[i].BitOffset = 8 * word * int64(i)
		}
		t.Kind, o.Members = debuginfo.Struct, func() []debuginfo.Member { return members }
	}
	member := func(name string, kind debuginfo.Kind, typeName string, elem func() *debuginfo.Type) debuginfo.Member {
		return debuginfo.Member{Name: name, Type: plain(kind, typeName, word, elem)}
	}
	length := func(name string) debuginfo.Member { return member(name, debuginfo.Int, "int", nil) }
	switch kind {
	case reflect.Bool:
		t.Kind = debuginfo.Bool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		t.Kind = debuginfo.Int
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		t.Kind = debuginfo.Uint
	case reflect.Float32, reflect.Float64:
		t.Kind = debuginfo.Float
	case reflect.Complex64, reflect.Complex128:
		t.Kind = debuginfo.Complex
	case reflect.Func:
		t.Kind = debuginfo.Func
	case reflect.Chan, reflect.UnsafePointer:
		t.Kind = debuginfo.Pointer
	case reflect.Pointer:
		t.Kind, o.Elem = debuginfo.Pointer, elem
	case reflect.Map:
		t.Kind, o.Map = debuginfo.Pointer, func() (_, _ *debuginfo.Type) { return d.linked(0).Type(), elem() }
	case reflect.Array:
		t.Kind, o.Elem, o.Len = debuginfo.Array, elem, d.length()
	case reflect.Struct:
		t.Kind, o.Members = debuginfo.Struct, d.fields
	case reflect.String:
		words(member("str", debuginfo.Pointer, "*uint8", func() *debuginfo.Type { return plain(debuginfo.Uint, "uint8", 1, nil) }), length("len"))
	case reflect.Slice:
		words(member("array", debuginfo.Pointer, "*"+d.Elem().Name(), elem), length("len"), length("cap"))
	case reflect.Interface:
		first := "_type"
		if len(d.list(8)) > 0 {
			first = "tab"
		}
		words(member(first, debuginfo.Pointer, "unsafe.Pointer", nil), member("data", debuginfo.Pointer, "unsafe.Pointer", nil))
	default:
		o.Size = -1
	}
	d.table.types[d.Addr] = debuginfo.Outlined(t, o)
	return d.table.types[d.Addr]
}

func plain(kind debuginfo.Kind, name string, size int64, elem func() *debuginfo.Type) *debuginfo.Type {
	return debuginfo.Outlined(debuginfo.Type{Kind: kind, Name: name, Language: debuginfo.Go}, debuginfo.Outline{Size: size, Elem: elem})
}

func (d Descriptor) fields() (members []debuginfo.Member) {
	t := d.table
	for _, field := range d.list(3 * t.word) {
		name, offset := t.pointer(field), t.number(field+2*t.word, t.word)
		embedded := t.number(name, 1)&nameEmbedded != 0
		if t.release == "go1.18" {
			offset, embedded = offset>>1, offset&1 != 0
		}
		typ := Descriptor{t, t.pointer(field + t.word)}
		if offset > uint64(d.size()) {
			typ.Addr, offset = 0, 0
		}
		members = append(members, debuginfo.Member{Name: t.name(name), Type: typ.Type(), BitOffset: 8 * int64(offset), Embedded: embedded})
	}
	return members
}
