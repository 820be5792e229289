package rust

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/lang"
)

// form is how rustc's back end sees a type, which decides how it is passed.
type form int

const (
	// doubtful depends on something that DWARF does not say.
	doubtful form = iota
	// scalars is none, one or a pair of them, and each has a register.
	scalars
	// bytes is an integer if it fits a word, and is otherwise behind a pointer.
	bytes
)

// repr is a type's form and, for scalars, what they are.
type repr struct {
	form   form
	leaves []lang.Leaf
}

// Minor versions of rustc. Between two that go together, it is doubtful.
const (
	// From this one on, no result of two words is returned as a wide integer.
	firstWithoutWideResults = 63
	// Variants came to share a scalar that is signed in one, or a pointer.
	lastStrictPairs, firstLoosePairs = 75, 80
)

var rustcVersion = regexp.MustCompile(`rustc version 1\.(\d+)`)

// classifier works out forms as one release of rustc does.
type classifier struct {
	*lang.Frame
	minor int
	steps int
}

func classifierFor(f *lang.Frame, fn *debuginfo.Function) *classifier {
	c := &classifier{Frame: f}
	if m := rustcVersion.FindStringSubmatch(fn.Producer()); m != nil {
		c.minor, _ = strconv.Atoi(m[1]) // an absurd one is as good as the newest
	}
	return c
}

func (c *classifier) of(t *debuginfo.Type) repr {
	const maxSteps = 1024
	u := t.Underlying()
	switch c.steps++; {
	case c.steps > maxSteps || u.Vector || u.Incomplete():
		return repr{}
	case c.SizeOf(u) == 0:
		return repr{form: scalars}
	case lang.IsInteger(u) || u.Kind == debuginfo.Float:
		return repr{scalars, []lang.Leaf{{Size: c.SizeOf(u), Type: u}}}
	case u.Kind == debuginfo.Array:
		return repr{form: bytes}
	case u.Kind != debuginfo.Struct:
		return repr{}
	case u.Variants() != nil:
		return c.ofEnum(u, u.Variants())
	}
	r := c.ofFields(u, c.fields(u))
	// Under repr(C), a lone float is bytes.
	if len(r.leaves) == 1 && r.leaves[0].IsFloat() && !builtIn.MatchString(u.Name) {
		return repr{}
	}
	return r
}

// field is a member that takes room.
type field struct {
	repr
	offset, size int64
}

func (c *classifier) fields(t *debuginfo.Type) (fields []field) {
	for _, m := range t.Underlying().Members() {
		if size := c.SizeOf(m.Type); size != 0 {
			f := field{c.of(m.Type), m.BitOffset / 8, size}
			for i := range f.leaves {
				f.leaves[i].Offset += f.offset
			}
			fields = append(fields, f)
		}
	}
	return fields
}

// ofFields gives a struct the form of its only field, or makes a pair of two scalars.
func (c *classifier) ofFields(t *debuginfo.Type, fields []field) repr {
	switch {
	case len(fields) > 2 || slices.ContainsFunc(fields, func(f field) bool { return f.form == bytes || len(f.leaves)*len(fields) > 2 }):
		return repr{form: bytes}
	case len(fields) == 0 || slices.ContainsFunc(fields, func(f field) bool { return f.form == doubtful }):
		return repr{}
	}
	var leaves []lang.Leaf
	for _, f := range fields {
		leaves = append(leaves, f.leaves...)
	}
	return natural(t, leaves)
}

// natural is the scalars, unless t is packed or aligned beyond them.
func natural(t *debuginfo.Type, leaves []lang.Leaf) repr {
	slices.SortFunc(leaves, func(a, b lang.Leaf) int { return int(a.Offset - b.Offset) })
	end, align := int64(0), int64(1)
	for _, l := range leaves {
		if l.Size > 8 && len(leaves) > 1 {
			return repr{} // its alignment has changed between releases
		}
		if l.Offset != lang.RoundUp(end, l.Size) {
			return repr{form: bytes}
		}
		end, align = l.Offset+l.Size, max(align, l.Size)
	}
	if t.Size() != lang.RoundUp(end, align) || t.Align() != 0 && t.Align() != align {
		return repr{form: bytes}
	}
	return repr{scalars, leaves}
}

func (c *classifier) ofEnum(t *debuginfo.Type, v *debuginfo.Variants) repr {
	var full [][]field
	inNiche := v.Tag == nil
	for _, variant := range v.Cases {
		if fields := c.fields(variant.Type); len(fields) > 0 {
			full = append(full, fields)
			inNiche = inNiche || slices.ContainsFunc(fields, func(f field) bool { return f.offset <= v.Tag.BitOffset/8 && v.Tag.BitOffset/8 < f.offset+f.size })
		}
	}
	switch {
	case inNiche && len(full) == 1:
		return c.ofFields(t, full[0])
	case v.Tag == nil:
		return repr{}
	case inNiche:
		return repr{form: bytes}
	}
	// A tag of its own makes a pair with a scalar that all variants agree on.
	leaves, sure := []lang.Leaf{{Offset: v.Tag.BitOffset / 8, Size: v.Tag.Type.Size(), Type: v.Tag.Type.Underlying()}}, true
	for _, fields := range full {
		switch f := fields[0]; {
		case len(fields) > 1 || f.form == bytes || len(f.leaves) > 1:
			return repr{form: bytes}
		case f.form == doubtful:
			sure = false
		case len(leaves) == 1:
			leaves = append(leaves, f.leaves[0])
		default:
			shared := c.sharing(leaves[1], f.leaves[0])
			if shared == bytes {
				return repr{form: bytes}
			}
			sure = sure && shared == scalars
		}
	}
	if !sure {
		return repr{}
	}
	return natural(t, leaves)
}

// sharing says what becomes of an enum that has these scalars in two variants.
func (c *classifier) sharing(a, b lang.Leaf) form {
	switch {
	case a.Offset != b.Offset || a.Size != b.Size || a.IsFloat() != b.IsFloat():
		return bytes
	case c.minor >= firstLoosePairs || a.Type.Signed() == b.Type.Signed() && (a.Type.Kind == debuginfo.Pointer) == (b.Type.Kind == debuginfo.Pointer):
		return scalars
	case c.minor > 0 && c.minor <= lastStrictPairs:
		return bytes
	default:
		return doubtful
	}
}
