package definition

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/probespec"
	"github.com/goprobe/goprobe/tracefs"
)

// field is one of the kernel's fields at one site, or the place of one that
// cannot be had there.
type field struct {
	// path is as a filter would write it, such as "s.len".
	path string
	// suffix tells a part or a raw form from the value itself, such as "_ptr".
	suffix     string
	fetch, typ string
	// caveat says how the field differs from the value. It completes "NAME ...".
	caveat   string
	obstacle obstacle
}

func (f field) key() string { return f.path + f.suffix }

// storage returns what the kernel compares between the sites of an event.
func (f field) storage() string {
	if _, container, ok := strings.Cut(f.typ, "/"); ok {
		return "u" + container
	}
	return f.typ
}

// flattener turns a value at one site into fields.
type flattener struct {
	fetcher
	// char allows that type, which kernels before 6.3 refuse.
	char bool
}

// dynamicObstacle returns what only a running tracer could do for an argument.
func dynamicObstacle(arg *ir.Arg) obstacle {
	var why obstacle
	if arg.AtEntry {
		why = fromEntry
	}
	arg.Value.Walk(func(v *ir.Value) {
		switch {
		case v.Kind == ir.Latency || v.Kind == ir.Delta:
			why = overCall
		case v.Uses(ir.OpThreadPointer):
			why = threadLocal
		case v.Uses(ir.OpEntry):
			why = fromEntry
		case v.Format.NamesAddress() || v.Format == ir.FormatHex:
			why = "is turned into text by goprobe itself"
		}
	})
	return why
}

func (f flattener) fields(path string, v *ir.Value) []field {
	if v.Unit > 1 {
		return []field{f.raw(path, "_ptr", v.X, 8, "x", "is a wide string, so it becomes a pointer field")}
	}
	switch v.Kind {
	case ir.CString:
		return []field{f.cString(path, v)}
	case ir.Comm:
		return []field{{path: path, fetch: "$comm", typ: "string"}}
	case ir.Label:
		return []field{label(path, v.Text)}
	case ir.String:
		return f.counted(path, v.X, v.Len, "is a string with a length, so it becomes a pointer field and a length field")
	case ir.Struct:
		return f.parts(path, v, "is a struct, so it becomes a field for each member")
	case ir.List:
		return f.list(path, v)
	case ir.Choice:
		caveat := "is one of several variants, so it becomes the tag that tells them apart"
		return []field{f.raw(path, "_tag", v.X, v.Size, "x", caveat)}
	case ir.Float:
		return []field{f.raw(path, "", v.X, v.Size, "x", "is a float, so it becomes its IEEE 754 bits")}
	case ir.Latency, ir.Delta:
		return []field{{path: path, obstacle: overCall}}
	case ir.Ref:
		return []field{{path: path, obstacle: walked}}
	case ir.Null:
		return []field{{path: path, obstacle: "is nil"}}
	case ir.Unavailable:
		return []field{{path: path, obstacle: obstacle("is unavailable (" + v.Text + ")")}}
	default:
		return []field{f.scalar(path, v)}
	}
}

func letter(v *ir.Value) string {
	switch v.Kind {
	case ir.Signed:
		return "s"
	case ir.Hex, ir.Float:
		return "x"
	default:
		return "u"
	}
}

func (f flattener) raw(path, suffix string, x *ir.Expr, size int, letter, caveat string) field {
	n, why := f.number(x, size, letter)
	if n.signLost {
		suffix, caveat = "_bits", "is signed and the kernel's bitfields are not, so it becomes its raw bits"
	}
	return field{path: path, suffix: suffix, fetch: n.fetch, typ: n.typ, caveat: caveat, obstacle: why}
}

func (f flattener) scalar(path string, v *ir.Value) field {
	out := f.raw(path, "", v.X, v.Size, letter(v), "")
	if f.char && v.Kind == ir.Char && out.typ == "u8" {
		out.typ = "char"
	}
	return out
}

func (f flattener) cString(path string, v *ir.Value) field {
	out := field{path: path, typ: "string"}
	out.fetch, out.obstacle = f.memory(v.X)
	if v.Bound > 0 {
		out.caveat = "is a char array, and the kernel reads past its end if it holds no NUL"
	}
	return out
}

func label(path, text string) field {
	if quoted := strconv.Quote(text); quoted[1:len(quoted)-1] != text || strings.ContainsAny(text, " #:[()") {
		return field{path: path, obstacle: unspellable}
	}
	return field{path: path, fetch: `\"` + text + `"`, typ: "string"}
}

// counted gives the address and the length of data that the kernel cannot bound.
func (f flattener) counted(path string, addr, length *ir.Expr, caveat string) []field {
	return []field{f.raw(path, "_ptr", addr, 8, "x", caveat), f.raw(path, "_len", length, 8, "u", caveat)}
}

func (f flattener) parts(path string, v *ir.Value, caveat string) []field {
	if len(v.Fields) == 0 {
		return []field{{path: path, obstacle: "is empty"}}
	}
	if v.Cut {
		caveat += fmt.Sprintf(", up to the first %d", len(v.Fields))
	}
	var fields []field
	for i := range v.Fields {
		part := &v.Fields[i]
		fields = append(fields, f.fields(path+"."+cmp.Or(part.Name, strconv.Itoa(i)), &part.Value)...)
	}
	// The caveat has a field of its own, with no fetch, as each part may have one too.
	return append([]field{{path: path, caveat: caveat}}, fields...)
}

func (f flattener) list(path string, v *ir.Value) []field {
	if v.Loop != nil {
		return []field{{path: path, obstacle: walked}}
	}
	if v.Len != nil {
		return f.counted(path, v.X, v.Len, "is a slice, so it becomes a pointer field and a length field")
	}
	unrolled := ir.Value{Kind: ir.List, Cut: v.Cut}
	for i := range v.Parts() {
		unrolled.Fields = append(unrolled.Fields, ir.Field{Value: *v.Part(i)})
	}
	v = &unrolled
	if array, ok := f.array(path, v); ok {
		return []field{array}
	}
	return f.parts(path, v, "is no array that the kernel can read, so it becomes a field for each element")
}

// array spells a list of like scalars or string pointers that lie side by side.
func (f flattener) array(path string, list *ir.Value) (field, bool) {
	if len(list.Fields) == 0 {
		return field{}, false
	}
	elements := list.Fields[:min(len(list.Fields), probespec.MaxArray)]
	first, ok := f.element(&elements[0].Value)
	for i := range elements {
		n, good := f.element(&elements[i].Value)
		if !ok || !good || n.typ != first.typ || n.addr.String() != ir.Offset(first.addr, int64(i*n.size)).String() {
			return field{}, false
		}
	}
	out := field{path: path, fetch: first.fetch, typ: fmt.Sprintf("%s[%d]", first.typ, len(elements))}
	switch {
	case elements[0].Value.Kind == ir.Float:
		out.caveat = "holds floats, which become their IEEE 754 bits"
	case list.Cut || len(elements) < len(list.Fields):
		out.caveat = fmt.Sprintf("is cut to its first %d elements", len(elements))
	}
	return out, true
}

func (f flattener) element(v *ir.Value) (number, bool) {
	var n number
	var why obstacle
	switch {
	case v.Kind == ir.CString && v.Bound == 0 && v.X.Op == ir.OpLoad && v.X.N == 8:
		n, why = f.number(v.X, 8, "x")
		n.typ = "string"
	case v.IsScalar():
		n, why = f.number(v.X, v.Size, letter(v))
		if f.char && v.Kind == ir.Char {
			n.typ = "char"
		}
	}
	return n, why == "" && n.addr != nil && !n.signLost
}

// namer gives fields names that the kernel accepts, each a different one.
type namer map[string]bool

func (taken namer) name(f field) string {
	stem := strings.Map(func(r rune) rune {
		if (tracefs.Arg{Name: "_" + string(r), Fetch: "_"}).Validate() != nil || r > '~' {
			return '_'
		}
		return r
	}, f.path)
	if stem == "" || '0' <= stem[0] && stem[0] <= '9' {
		stem = "_" + stem
	}
	for n := 1; ; n++ {
		suffix := f.suffix
		if n > 1 {
			suffix += "_" + strconv.Itoa(n)
		}
		name := stem[:min(len(stem), tracefs.MaxArgName-len(suffix))] + suffix
		if !taken[name] && (tracefs.Arg{Name: name, Fetch: "_"}).Validate() == nil {
			taken[name] = true
			return name
		}
	}
}
