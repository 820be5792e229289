package cpp

import (
	"regexp"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// sequenceOf recognises libstdc++'s string, string_view and vector.
func sequenceOf(f *lang.Frame, o lang.Object, t *debuginfo.Type) *lang.Sequence {
	switch {
	case strings.HasPrefix(t.Name, "std::__cxx11::basic_string<char,"):
		// The layout is fixed by the ABI, and clang leaves the members out.
		seq := f.NewSequence(o.Place, o.Plus(8*f.WordSize()))
		if p, ok := f.Only(o, "_M_local_buf"); ok {
			seq.Elem = p.Type.Underlying().Elem()
		}
		seq.Text, seq.Owned = true, true
		return seq
	case strings.HasPrefix(t.Name, "std::basic_string_view<char,"):
		return f.Counted(o, "_M_str", "_M_len", true)
	case strings.HasPrefix(t.Name, "std::vector<"):
		impl, ok := f.Only(o, "_M_impl")
		if !ok {
			return nil
		}
		seq := f.Counted(impl, "_M_start", "_M_finish", false)
		if seq == nil || seq.Elem.Size() <= 0 {
			return nil
		}
		if seq.Owned = true; seq.Cause == "" {
			seq.Length = ir.Apply(ir.OpDiv, ir.Apply(ir.OpSub, seq.Length, seq.Data), ir.Const(seq.Elem.Size()))
		}
		return seq
	default:
		return nil
	}
}

var wideName = regexp.MustCompile(`^std::(?:__cxx11::basic_string|basic_string(_view))<(wchar_t|char16_t|char32_t),`)

// wideString recognises libstdc++'s strings and views of wide characters.
func wideString(f *lang.Frame, o lang.Object, t *debuginfo.Type) *lang.Sequence {
	m := wideName.FindStringSubmatch(t.Name)
	if m == nil {
		return nil
	} else if m[1] != "" {
		return f.Counted(o, "_M_str", "_M_len", false)
	}
	seq := f.NewSequence(o.Place, o.Plus(8*f.WordSize()))
	if args := t.TemplateArgs(); len(args) > 0 {
		seq.Elem = args[0]
	} else if data, err := f.DWARF(); err == nil { // clang only declares the class
		seq.Elem, _ = data.TypeNamed(m[2])
	}
	if seq.Owned = true; seq.Elem == nil {
		return nil
	}
	return seq
}
