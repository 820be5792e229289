package rust

import (
	"regexp"
	"slices"
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang"
)

// fatPointer matches the names of the pointers that carry a length.
var fatPointer = regexp.MustCompile(`^(?:&|&mut |\*const |\*mut |alloc::boxed::Box<)(str(?:$|[,>])|\[)`)

// sequenceOf recognises &str, slices, String and Vec.
func sequenceOf(f *lang.Frame, o lang.Object, t *debuginfo.Type) *lang.Sequence {
	if m := fatPointer.FindStringSubmatch(t.Name); m != nil {
		return f.Counted(o, "data_ptr", "length", m[1] != "[")
	}
	text := t.Name == "alloc::string::String"
	if vec, ok := f.Only(o, "vec"); text && ok {
		o, t = vec, vec.Type.Underlying()
	}
	if !strings.HasPrefix(t.Name, "alloc::vec::Vec<") || len(t.TemplateArgs()) == 0 {
		return nil
	}
	buffer, okBuffer := f.Only(o, "buf")
	length, okLength := f.Only(o, "len")
	if !okBuffer || !okLength {
		return nil
	}
	// The wrappers round the pointer change from one release to the next.
	leaves, _ := f.Leaves(buffer.Type)
	i := slices.IndexFunc(leaves, func(l lang.Leaf) bool { return l.Type.Kind == debuginfo.Pointer })
	if i < 0 {
		return nil
	}
	seq := f.NewSequence(buffer.Plus(8*leaves[i].Offset), length.Place)
	seq.Elem, seq.Text, seq.Owned = t.TemplateArgs()[0], text, true
	return seq
}
