package fetch

import (
	"reflect"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
)

// sequence is a pointer and a length, which is how Go, C++ and Rust all keep
// their strings, slices and vectors.
type sequence struct {
	data, length *ir.Expr
	// cause is set if either cannot be read.
	cause string
	// elem is nil only for text whose type the debug info leaves out.
	elem *debuginfo.Type
	text bool
	// owned means that the elements may be freed or changed with the object.
	owned bool
}

// sequenceOf recognises a string, slice or vector, or returns nil.
func (f *frame) sequenceOf(o object) *sequence {
	t := o.typ.Underlying()
	if t.Kind != debuginfo.Struct {
		return nil
	}
	switch t.Language {
	case debuginfo.Go:
		switch reflect.Kind(t.GoKind) {
		case reflect.String:
			return f.counted(o, "str", "len", true)
		case reflect.Slice:
			return f.counted(o, "array", "len", false)
		default:
			return nil
		}
	case debuginfo.Rust:
		return f.rustSequence(o, t)
	default:
		return f.cppSequence(o, t)
	}
}

// only returns the member called name, if there is just one.
func (f *frame) only(o object, name string) (object, bool) {
	found, _ := f.search(o, name)
	if len(found) != 1 {
		return object{}, false
	}
	return found[0], true
}

// counted makes a sequence of two members of o.
func (f *frame) counted(o object, pointer, length string, text bool) *sequence {
	p, okPointer := f.only(o, pointer)
	n, okLength := f.only(o, length)
	if !okPointer || !okLength || p.typ.Underlying().Kind != debuginfo.Pointer {
		return nil
	}
	seq := f.newSequence(p.place, n.place)
	seq.elem, seq.text = p.typ.Underlying().Elem(), text
	return seq
}

func (f *frame) newSequence(pointer, length place) *sequence {
	seq := &sequence{}
	if seq.data, seq.cause = f.pointerAt(pointer); seq.cause == "" {
		seq.length, seq.cause = f.word(length)
	}
	return seq
}

// at returns the place of the first element, valid only if there is an nth.
func (s *sequence) at(n int64) place {
	if s.cause != "" {
		return pointee(nil, s.cause)
	}
	return pointee(s.data, "").onlyIf(ir.Apply(ir.OpLess, ir.Const(n), s.length))
}

// atByte is at, for the element that holds a byte.
func (s *sequence) atByte(offset int64) place {
	if s.text {
		return s.at(offset)
	}
	return s.at(offset / max(s.elem.Size(), 1))
}

func (sh *shaper) text(o object, seq *sequence) ir.Value {
	sh.budget -= stringCost
	if seq.cause != "" {
		return unavailable(seq.cause)
	}
	sh.needsEntry = sh.needsEntry || seq.owned && o.atEntry
	return ir.Value{Kind: ir.String, X: seq.data, Len: seq.length}
}

func (sh *shaper) slice(o object, seq *sequence) ir.Value {
	if seq.cause != "" {
		return unavailable(seq.cause)
	}
	sh.needsEntry = sh.needsEntry || seq.owned && o.atEntry
	// A slice is laid out at its longest, so inside another value it would
	// crowd out all that follows.
	reserved := 0
	if sh.level > 1 {
		reserved = max(sh.budget*3/4-1, 0)
	}
	sh.budget -= reserved
	list := sh.list(pointee(seq.data, ""), seq.elem, maxElements)
	sh.budget += reserved
	if list.Kind == ir.List {
		list.X, list.Len, list.Cut = seq.data, seq.length, false
	}
	return list
}

// cppSequence recognises libstdc++'s string, string_view and vector.
func (f *frame) cppSequence(o object, t *debuginfo.Type) *sequence {
	switch {
	case strings.HasPrefix(t.Name, "std::__cxx11::basic_string<char,"):
		// The layout is fixed by the ABI, and clang leaves the members out.
		seq := f.newSequence(o.place, o.plus(8*f.wordSize()))
		if p, ok := f.only(o, "_M_local_buf"); ok {
			seq.elem = p.typ.Underlying().Elem()
		}
		seq.text, seq.owned = true, true
		return seq
	case strings.HasPrefix(t.Name, "std::basic_string_view<char,"):
		return f.counted(o, "_M_str", "_M_len", true)
	case strings.HasPrefix(t.Name, "std::vector<"):
		impl, ok := f.only(o, "_M_impl")
		if !ok {
			return nil
		}
		seq := f.counted(impl, "_M_start", "_M_finish", false)
		if seq == nil || seq.elem.Size() <= 0 {
			return nil
		}
		if seq.owned = true; seq.cause == "" {
			seq.length = ir.Apply(ir.OpDiv, ir.Apply(ir.OpSub, seq.length, seq.data), ir.Const(seq.elem.Size()))
		}
		return seq
	default:
		return nil
	}
}
