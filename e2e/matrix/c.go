package matrix

import (
	"fmt"
	"strings"
)

// C has GNU's extensions. The prelude's macros stand for those that only some compilers or machines have.
var C = &Language{
	file:    "app.c",
	prelude: cPrelude,
	kinds:   cKinds,
	forms:   append(cForms, oldStyle),

	function: "HELPER %[3]s %[1]s(%[2]s) { %[4]s }\n",
	variable: "%[2]s %[1]s",
	declare:  "%s = %s;",
	convert:  "(%s)(%s)",
	mention:  "(void)%s;",
	main:     "int main(void) {\n%s\treturn 0;\n}\n",
	none:     "void",
	results:  1,
}

var cKinds = []kind{
	fixed(30, cInteger("signed char", "s8"), cInteger("unsigned char", "u8"), cInteger("short", "s16"), cInteger("unsigned short", "u16"),
		cInteger("int", "s32"), cInteger("unsigned", "u32"), cInteger("long long", "s64"), cInteger("uint64_t", "u64")),
	fixed(8, cInteger("long", ""), cInteger("char", ""),
		valueType{name: "bool", make: "return next() & 1;", show: `put(v ? "true" : "false");`},
		valueType{
			name: "enum colour", decl: "enum colour { RED = -1, GREEN, BLUE };", make: "return (enum colour)((int)(next() % 3) - 1);",
			show: `put_s(v == RED ? "RED" : v == GREEN ? "GREEN" : "BLUE");`,
		}),
	fixed(10, cFloat("float"), cFloat("double")),
	fixed(5, cText),
	fixed(6, cFloat("long double"), cComplex("float"), cComplex("double"),
		valueType{name: "widest", make: "return (widest)next() << WIDEST_SHIFT ^ next();", show: "put_widest(v);"},
		valueType{name: "struct empty", decl: "struct empty {};", make: "struct empty v = {}; return v;", show: object()},
		valueType{
			name: "lanes", decl: "typedef int lanes __attribute__((vector_size(16)));",
			make: "lanes v = {(int)next(), (int)next(), (int)next(), (int)next()}; return v;", show: list(cLoop("4"), "put_i(v[i]);"),
		},
		valueType{
			name: "union either", decl: "union either { float f; int i; };", make: "union either v; v.f = next_f(); return v;",
			show: object(field{"f", "put_f(v.f);"}, field{"i", "put_i(v.i);"}),
		}),
	{weight: 1, build: cWideText},
	{weight: 6, build: cPointer, nests: true},
	{weight: 24, build: cStruct, nests: true},
	{weight: 2, build: cBigEndian},
}

var cText = valueType{name: "const char *", make: "return next_s();", show: "put_s(v);"}

func cInteger(name, integer string) valueType {
	return valueType{name: name, integer: integer, make: fmt.Sprintf("return (%s)next();", name), show: "if (v < 0) put_i(v); else put_u(v);"}
}

func cFloat(name string) valueType {
	return valueType{name: name, make: "return next_f();", show: "put_f(v);"}
}

func cComplex(of string) valueType {
	return valueType{
		name: "_Complex " + of, make: "_Complex " + of + " v; __real__ v = next_f(); __imag__ v = next_f(); return v;",
		show: object(field{"real", "put_f(__real__ v);"}, field{"imag", "put_f(__imag__ v);"}),
	}
}

func cLoop(count string) string { return fmt.Sprintf("for (int i = 0; i < (int)%s; i++)", count) }

func cWideText(g *generator, _ picker) *valueType {
	return &valueType{
		name: "const wchar_t *", traits: opaque | alone, make: `return next() & 1 ? L"wide" : L"";`,
		parts: []part{{"%s:string", `(*%s ? "wide" : "")`, g.define(new(cText))}},
	}
}

func cPointer(g *generator, inner picker) *valueType {
	to := inner(owning)
	for to.name == "char" { // That would be a string.
		to = inner(owning)
	}
	return &valueType{
		name: to.name + " *", parts: []part{target(to)}, show: "put_u((uintptr_t)v);",
		make: fmt.Sprintf("%s *v = (%[1]s *)aligned_alloc(64, 4096); *v = %s; return v;", to.name, to.made()),
	}
}

// members collects a struct's declaration and code.
type members struct {
	decl, make string
	fields     []field
	parts      []part
	traits
}

// addC adds a member of a type, or an array or a bitfield of it.
func (m *members) addC(g *generator, name string, t *valueType) {
	suffix, show, fill := "", g.shown(t, "v."+name), fmt.Sprintf("v.%s = %s;", name, t.made())
	path := "." + name
	switch {
	case t.name == "char":
		suffix, show, fill = "[12]", fmt.Sprintf("put_s(v.%s);", name), fmt.Sprintf("strcpy(v.%s, next_s());", name)
		path = ""
	case t.integer != "" && g.chance(20):
		var bits int
		_, _ = fmt.Sscan(t.integer[1:], &bits) // It is a number.
		suffix = fmt.Sprint(":", 1+g.IntN(bits))
	case g.chance(15):
		count := 1 + g.IntN(3)
		loop := cLoop(fmt.Sprint(count))
		suffix, show = fmt.Sprintf("[%d]", count), list(loop, g.shown(t, "v."+name+"[i]"))
		fill, path = fmt.Sprintf("%s v.%s[i] = %s;", loop, name, t.made()), fmt.Sprintf(".%s[%d]", name, count-1)
	}
	m.decl += fmt.Sprintf("%s %s%s; ", t.name, name, suffix)
	m.make += fill
	m.fields = append(m.fields, field{name, show})
	m.traits |= t.traits & owning
	if path != "" {
		m.parts = append(m.parts, selector(path, t))
	}
}

// cRecord finishes a struct. head is a format for what comes before its brace, given its name.
func (m *members) cRecord(g *generator, head string) *valueType {
	name := g.newName()
	return &valueType{
		name: "struct " + name, decl: fmt.Sprintf(head+" { %s};", name, m.decl), parts: m.parts, traits: m.traits,
		make: fmt.Sprintf("struct %s v; %s return v;", name, m.make), show: object(m.fields...),
	}
}

func cStruct(g *generator, inner picker) *valueType {
	var m members
	for i := range 1 + g.IntN(4) {
		m.addC(g, fmt.Sprint("m", i), inner(0))
	}
	attribute := ""
	if m.traits&owning == 0 && g.chance(25) {
		attribute = "__attribute__((" + oneOf(g, "packed", "packed", "aligned(16)", "aligned(32)") + "))"
	}
	return m.cRecord(g, "struct "+attribute+" %s")
}

func cBigEndian(g *generator, _ picker) *valueType {
	var m members
	for i := range 1 + g.IntN(3) {
		m.addC(g, fmt.Sprint("m", i), g.define(new(oneOf(g, cInteger("unsigned short", "u16"), cInteger("int", "s32"), cInteger("long long", "s64"), cFloat("double")))))
	}
	return m.cRecord(g, "struct BIG_ENDIAN_ORDER %s")
}

var cForms = []form{
	cFunction("EXPORTED", ""), cFunction("EXPORTED", ""), cFunction("EXPORTED", ""),
	cFunction("EXPORTED OTHER_CONVENTION", ""),
	cFunction("EXPORTED THIRD_CONVENTION", ""),
	// These two change how the frame is built and addressed.
	cFunction("EXPORTED", "\tescape(__builtin_alloca(next() % 64 + 1));\n"),
	cFunction("EXPORTED", "\tchar aligned[64] __attribute__((aligned(64))); escape(aligned);\n"),
	cStatic, cStatic, cInlined, cVariadic,
}

func cFunction(attributes, opening string) form {
	return func(g *generator, f *function) {
		f.numbered = true
		f.define = func(body string) string {
			return fmt.Sprintf("%s %s %s(%s)\n{\n%s%s}\n", attributes, g.resultType(f), f.name, g.signature(f), opening, body)
		}
	}
}

// cStatic leaves the optimiser free to change the signature.
func cStatic(g *generator, f *function) {
	cFunction("static __attribute__((noinline))", "")(g, f)
}

func cInlined(g *generator, f *function) {
	cFunction("static inline __attribute__((always_inline))", "")(g, f)
	f.inlined = true
}

func cVariadic(g *generator, f *function) {
	last := f.params[len(f.params)-1]
	last.blank = false
	f.numbered, f.call = true, f.name+"(%s, 7, 2.5)"
	f.define = func(body string) string {
		return fmt.Sprintf("EXPORTED %s %s(%s, ...)\n{\n\tva_list more; va_start(more, %s); escape(&more); va_end(more);\n%s}\n",
			g.resultType(f), f.name, g.signature(f), last.name, body)
	}
}

// oldStyle has no prototype, so its caller widens small integers and floats.
func oldStyle(g *generator, f *function) {
	f.numbered = true
	f.define = func(body string) string {
		names := joined(f.params, func(v *variable) string { return v.name })
		return fmt.Sprintf("EXPORTED %s %s(%s)\n%s;\n{\n%s}\n", g.resultType(f), f.name, names, strings.ReplaceAll(g.signature(f), ",", ";"), body)
	}
}
