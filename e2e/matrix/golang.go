package matrix

import (
	"fmt"
	"strings"
)

// Go is the language of Go 1.18.
var Go = &Language{
	file:    "app.go",
	prelude: goPrelude,
	kinds:   goKinds,
	forms:   []form{goFunction(""), goFunction(""), goFunction(""), goFunction("\tdefer fence()\n"), goMethod, goMethod, goGeneric, goGenericMethod, goClosure},

	function: "//go:noinline\nfunc %s(%s) %s { %s }\n",
	variable: "%s %s",
	declare:  "var %s = %s",
	convert:  "%s(%s)",
	mention:  "_ = %s",
	main:     "func main() {\n%s\tflush()\n}\n",
	borrowed: "%s",
	blank:    new("_"),
	results:  3,

	omitsLocals: true,
	qualifier:   "main.",
}

var goKinds = []kind{
	fixed(30, goInteger("int8", "s8"), goInteger("uint8", "u8"), goInteger("int16", "s16"), goInteger("uint16", "u16"),
		goInteger("int32", "s32"), goInteger("uint32", "u32"), goInteger("int64", "s64"), goInteger("uint64", "u64")),
	fixed(10, goInteger("int", ""), goInteger("uintptr", ""),
		valueType{name: "bool", make: "return next()&1 == 1", show: `if v { put("true") } else { put("false") }`}),
	fixed(8, goFloat("float32"), goFloat("float64")),
	fixed(10, valueType{name: "string", make: "return next_s()", show: "put_s(v)"}),
	fixed(6,
		valueType{name: "any", make: `return []any{nil, 7, "text", &fault{}}[next()%4]`, show: "put_type(v)"},
		valueType{name: "error", make: "return []error{nil, &fault{}}[next()%2]", show: "put_type(v)"}),
	fixed(5, goAddress("map[int]int", "map[int]int{}"), goAddress("chan int", "make(chan int)"), goAddress("func()", "fence"),
		valueType{name: "struct{}", make: "return struct{}{}", show: object()},
		valueType{
			name: "complex128", make: "return complex(next_f(), next_f())",
			show: object(field{"real", "put_f(real(v));"}, field{"imag", "put_f(imag(v));"}),
		}),
	{weight: 6, build: goPointer, nests: true},
	{weight: 5, build: goSlice, nests: true},
	{weight: 6, build: goArray, nests: true},
	{weight: 20, build: goStruct, nests: true},
}

func goInteger(name, integer string) valueType {
	return valueType{name: name, integer: integer, make: "return " + name + "(next())", show: "if v < 0 { put_i(int64(v)) } else { put_u(uint64(v)) }"}
}

func goFloat(name string) valueType {
	return valueType{name: name, make: "return " + name + "(next_f())", show: "put_f(float64(v))"}
}

func goAddress(name, value string) valueType {
	return valueType{name: name, make: "return " + value, show: "put_u(uint64(*(*uintptr)(unsafe.Pointer(&v))))"}
}

func goPointer(_ *generator, inner picker) *valueType {
	to := inner(0)
	t := goAddress("*"+to.name, "")
	t.make, t.parts = "v := "+to.made()+"; return &v", []part{target(to)}
	return &t
}

func goSlice(g *generator, inner picker) *valueType {
	of := inner(0)
	return &valueType{
		name: "[]" + of.name, parts: []part{selector("[0]", of)}, show: list("for i := range v", g.shown(of, "v[i]")),
		make: fmt.Sprintf("v := make([]%s, 1+next()%%3, 5); for i := range v { v[i] = %s }; return v", of.name, of.made()),
	}
}

// Only arrays of at most one element are passed in registers.
func goArray(g *generator, inner picker) *valueType {
	of, count := inner(0), g.IntN(4)
	t := &valueType{name: fmt.Sprintf("[%d]%s", count, of.name), show: list("for i, e := range v", g.shown(of, "e"))}
	t.make = fmt.Sprintf("return %s{%s}", t.name, strings.Repeat(of.made()+",", count))
	if count > 0 {
		t.parts = []part{selector(fmt.Sprintf("[%d]", count-1), of)}
	}
	return t
}

func goStruct(g *generator, inner picker) *valueType {
	var m members
	for i := range 1 + g.IntN(4) {
		name, t := fmt.Sprint("m", i), inner(0)
		m.decl += name + " " + t.name + "; "
		m.make += t.made() + ","
		m.fields, m.parts = append(m.fields, field{name, g.shown(t, "v."+name)}), append(m.parts, selector("."+name, t))
	}
	name := g.newName()
	return &valueType{
		name: name, decl: fmt.Sprintf("type %s struct { %s}", name, m.decl), traits: record, parts: m.parts,
		make: fmt.Sprintf("return %s{%s}", name, m.make), show: object(m.fields...),
	}
}

// goDefine sets the source, given what comes between func and the parameters.
func goDefine(g *generator, f *function, above, head, opening string) {
	results, named := "", g.chance(30)
	for i, t := range f.results {
		if named {
			results += fmt.Sprint("out", i, " ")
		}
		results += t.name + ", "
	}
	f.define = func(body string) string {
		return fmt.Sprintf("%sfunc %s(%s) (%s) {\n%s%s}\n", above, head, g.signature(f), results, opening, body)
	}
}

const noInline = "//go:noinline\n"

func goFunction(opening string) form {
	return func(g *generator, f *function) {
		f.point = "main." + f.name
		goDefine(g, f, noInline, f.name, opening)
	}
}

// goMethod makes the first parameter the receiver: a struct or a pointer to one.
func goMethod(g *generator, f *function) {
	t := g.build(kind{build: goStruct}, 1, 0)
	f.point = "main." + t.name + "." + f.name
	if g.chance(50) {
		f.point = "main.(*" + t.name + ")." + f.name
		t = g.define(goPointer(g, func(traits) *valueType { return t }))
	}
	v := f.params[0]
	v.typ, v.declared, v.special, v.blank = t, t.name, true, g.chance(25)
	receiver := v.name + " " + t.name
	if v.blank {
		receiver = t.name
	}
	f.call = v.name + "." + f.name + "(%s)"
	goDefine(g, f, noInline, "("+receiver+") "+f.name, "")
}

// generalise gives one parameter the type G, and returns what G stands for. The body can do nothing with it.
func generalise(g *generator, f *function) string {
	v := oneOf(g, f.params...)
	v.declared, v.use = "G", unused
	return v.typ.name
}

func goGeneric(g *generator, f *function) {
	f.point, f.call = "main."+f.name, f.name+"["+generalise(g, f)+"](%s)"
	goDefine(g, f, noInline, f.name+"[G any]", "")
}

func goGenericMethod(g *generator, f *function) {
	box := fmt.Sprint("Box", f.id)
	f.point, f.call = "main.(*"+box+")."+f.name, "new("+box+"["+generalise(g, f)+"])."+f.name+"(%s)"
	goDefine(g, f, "type "+box+"[G any] struct { item G }\n"+noInline, "(box *"+box+"[G]) "+f.name, "")
}

func goClosure(g *generator, f *function) {
	g.capture(f)
	f.point, f.call = fmt.Sprintf("main.run%d.func1", f.id), "hide("+f.name+")(%s)"
	goDefine(g, f, "\t"+f.name+" := ", "", "")
}
