package fetch

import (
	"strings"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/lang"
)

// wideString reads as UTF-16 or UTF-32 an array, a string or a slice of numbers of
// 2 or 4 bytes, or a pointer to such characters.
func (sh *shaper) wideString(o lang.Object) (ir.Value, bool) {
	var text ir.Value
	t, length := o.Type.Underlying(), int64(0)
	elem := t.Elem()
	if t.Kind == debuginfo.Pointer {
		o = sh.Follow(o)
		t = elem.Underlying()
	}
	if t.Kind == debuginfo.Array {
		elem, length = t.Elem(), t.Len()
	}
	switch seq := sh.Meaning(o).Sequence; {
	case seq != nil && seq.Elem != nil && isWide(seq.Elem):
		text, elem = sh.text(o, seq), seq.Elem
	case seq != nil || !isWide(elem):
		return ir.Value{}, false
	case t.Kind == debuginfo.Array && length > 1:
		text = sh.cstring(o.Place, length)
	case t.Kind == debuginfo.Array || t == elem.Underlying() && isWideCharacter(elem):
		text = sh.cstring(o.Place, 0)
	default:
		return ir.Value{}, false
	}
	if elem.Underlying().BigEndian {
		return lang.Unavailable("its characters are big-endian"), true
	}
	if text.IsString() {
		text.Unit = int(elem.Size())
	}
	return text, true
}

func isWide(t *debuginfo.Type) bool {
	u := t.Underlying()
	return (u.Kind == debuginfo.Int || u.Kind == debuginfo.Uint) && (u.Size() == 2 || u.Size() == 4)
}

// isWideCharacter tells a character from an int, a pointer to which may be a cast
// one to plain text. In C only a typedef says so: wchar_t, char32_t, gunichar.
func isWideCharacter(t *debuginfo.Type) bool {
	for range lang.MaxNesting {
		if name := strings.ToLower(t.Name); t.UTF || t.Size() == 2 || strings.Contains(name, "char") || strings.Contains(name, "ucs4") {
			return true
		}
		if t == t.Underlying() {
			break
		}
		t = t.Elem()
	}
	return false
}
