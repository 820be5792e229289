package matrix

import (
	"fmt"
	"slices"
	"strings"
)

// Rust is the 2021 edition, as of rustc 1.63.
var Rust = &Language{
	file:    "app.rs",
	prelude: rustPrelude,
	kinds:   rustKinds,
	forms: []form{
		rustFunction("#[inline(never)]"), rustFunction("#[inline(never)]"), rustExported(""), rustExported(""), rustExported(""),
		rustExported(`extern "C"`), rustExported(`extern "C"`), rustInlined, rustGeneric, rustClosure,
	},

	function: "#[inline(never)] fn %s(%s) -> %s { %s }\n",
	variable: "mut %s: %s",
	declare:  "let %s = %s;",
	convert:  "((%[2]s) as %[1]s)",
	mention:  "let _ = %s;",
	main:     "fn main() {\n%s}\n",
	none:     "()",
	borrowed: "&%s",
	lend:     "&",
	blank:    new("_"),
	results:  1,

	qualifier: "app::",
}

var rustKinds = []kind{
	fixed(30, rustInteger("i8", "s8"), rustInteger("u8", "u8"), rustInteger("i16", "s16"), rustInteger("u16", "u16"),
		rustInteger("i32", "s32"), rustInteger("u32", "u32"), rustInteger("i64", "s64"), rustInteger("u64", "u64")),
	fixed(10, rustInteger("usize", ""),
		valueType{name: "bool", make: "next() & 1 == 1", show: `put(if v { "true" } else { "false" });`},
		valueType{name: "char", make: "['a', 'é', '世'][next() as usize % 3]", show: "put_s(v.encode_utf8(&mut [0; 4]));"},
		valueType{
			name: "Mode", decl: "#[derive(Clone, Copy)] enum Mode { Off = -3, On = 100 }",
			make: "if next() & 1 == 1 { Mode::On } else { Mode::Off }", show: `put_s(match v { Mode::On => "On", Mode::Off => "Off" });`,
		}),
	fixed(8, valueType{name: "f32", make: "next_f() as f32", show: "put_f(v as f64);"}, valueType{name: "f64", make: "next_f()", show: "put_f(v);"}),
	fixed(8, valueType{name: "&'static str", make: "next_s()", show: "put_s(v);"},
		valueType{name: "String", traits: owning, make: "next_s().to_string()", show: "put_s(v);"}),
	fixed(3, valueType{name: "Unit", decl: "#[derive(Clone, Copy)] struct Unit;", make: "Unit", show: object()},
		valueType{
			name: "u128", make: "(next() as u128) << 64 | next() as u128",
			show: object(field{"low", "put_u(v as u64);"}, field{"high", "put_u((v >> 64) as u64);"}),
		}),
	{weight: 5, build: rustReference, nests: true},
	{weight: 8, build: rustSequence, nests: true},
	{weight: 6, build: rustTuple, nests: true},
	{weight: 18, build: rustStruct, nests: true},
	{weight: 6, build: rustOption, nests: true},
	{weight: 6, build: rustEnum, nests: true},
}

func rustInteger(name, integer string) valueType {
	return valueType{name: name, integer: integer, make: "next() as " + name, show: "if v < 1 { put_i(v as i64) } else { put_u(v as u64) }"}
}

func rustReference(_ *generator, inner picker) *valueType {
	to := inner(0)
	return &valueType{
		name: "&'static " + to.name, parts: []part{target(to)},
		make: "Box::leak(Box::new(" + to.made() + "))", show: "put_u(v as *const _ as usize as u64);",
	}
}

func rustSequence(g *generator, inner picker) *valueType {
	of, count := inner(0), 1+g.IntN(3)
	items := "[" + strings.Repeat(of.made()+",", count) + "]"
	t := oneOf(g,
		valueType{name: fmt.Sprintf("[%s; %d]", of.name, count), make: items, traits: of.traits & owning},
		valueType{name: "Vec<" + of.name + ">", make: "vec!" + items, traits: owning},
		valueType{name: "&'static [" + of.name + "]", make: "vec!" + items + ".leak()"})
	t.show, t.parts = list("for i in 0..v.len()", g.shown(of, "v[i]")), []part{selector("[0]", of)}
	return &t
}

// rustMembers picks named fields or, with no prefix, numbered ones.
func rustMembers(g *generator, inner picker, prefix string, count int, without traits) members {
	var m members
	for i := range count {
		name, label, t := fmt.Sprint(prefix, i), "", inner(without)
		if prefix != "" {
			label = name + ": "
		}
		m.decl += label + t.name + ", "
		m.make += label + t.made() + ", "
		m.fields, m.parts = append(m.fields, field{name, g.shown(t, "v."+name)}), append(m.parts, selector("."+name, t))
		m.traits |= t.traits & owning
	}
	return m
}

func rustTuple(g *generator, inner picker) *valueType {
	m := rustMembers(g, inner, "", 2+g.IntN(2), 0)
	return &valueType{name: "(" + m.decl + ")", make: "(" + m.make + ")", show: object(m.fields...), parts: m.parts, traits: m.traits}
}

func derive(of traits) string {
	if of&owning != 0 {
		return ""
	}
	return "#[derive(Clone, Copy)] "
}

func rustStruct(g *generator, inner picker) *valueType {
	repr, without := oneOf(g, "", "", "", "#[repr(C)] ", "#[repr(C)] ", "#[repr(align(32))] ", "#[repr(packed)] "), traits(0)
	if strings.Contains(repr, "packed") {
		without = owning
		inner = func(traits) *valueType { return g.pick(0, owning) } // It cannot hold an aligned struct.
	}
	m := rustMembers(g, inner, "m", 1+g.IntN(4), without)
	name := g.newName()
	return &valueType{
		name: name, decl: fmt.Sprintf("%s%sstruct %s { %s}", derive(m.traits), repr, name, m.decl),
		make: name + " { " + m.make + "}", show: object(m.fields...), parts: m.parts, traits: m.traits,
	}
}

func rustOption(g *generator, inner picker) *valueType {
	of := inner(0)
	return &valueType{
		name: "Option<" + of.name + ">", traits: of.traits & owning, make: "if next() % 3 == 0 { None } else { Some(" + of.made() + ") }",
		show: fmt.Sprintf(`match &v { None => put_s("None"), Some(x) => { %s } }`, object(field{"Some", g.shown(of, "*x")})),
	}
}

func rustEnum(g *generator, inner picker) *valueType {
	a, b, c := inner(0), inner(0), inner(0)
	name, traits := g.newName(), (a.traits|b.traits|c.traits)&owning
	return &valueType{
		name: name, traits: traits,
		decl: fmt.Sprintf("%s%senum %s { Bare, One(%s), Two { b: %s, c: %s } }", derive(traits), oneOf(g, "", "", "#[repr(u8)] ", "#[repr(C)] "), name, a.name, b.name, c.name),
		make: fmt.Sprintf("match next() %% 3 { 0 => %s::Bare, 1 => %[1]s::One(%s), _ => %[1]s::Two { b: %[3]s, c: %s } }", name, a.made(), b.made(), c.made()),
		show: fmt.Sprintf(`match &v { %s::Bare => put_s("Bare"), %[1]s::One(a) => { %s } %[1]s::Two { b, c } => { %[3]s } }`, name,
			object(field{"One", g.shown(a, "*a")}), object(field{"Two", object(field{"b", g.shown(b, "*b")}, field{"c", g.shown(c, "*c")})})),
	}
}

func rustDefine(g *generator, f *function, attributes, generics string) {
	f.point = "app::" + f.name
	f.define = func(body string) string {
		return fmt.Sprintf("%s fn %s%s(%s) -> %s\n{\n%s}\n", attributes, f.name, generics, g.signature(f), g.resultType(f), body)
	}
}

// rustFunction leaves the optimiser free to change the signature.
func rustFunction(attributes string) form {
	return func(g *generator, f *function) { rustDefine(g, f, attributes, "") }
}

// rustExported is called through a pointer, so it keeps its convention.
func rustExported(abi string) form {
	return func(g *generator, f *function) {
		// C has no tuples or options, and goprobe takes one as a sign of Rust's own convention.
		f.results = slices.DeleteFunc(f.results, func(t *valueType) bool {
			return abi != "" && (strings.HasPrefix(t.name, "(") || strings.HasPrefix(t.name, "Option"))
		})
		rustDefine(g, f, "#[inline(never)] "+abi, "")
		f.call = fmt.Sprintf("hide(%s as %s fn(%s) -> _)(%%s)", f.name, abi, strings.Repeat("_, ", len(f.params)))
	}
}

func rustInlined(g *generator, f *function) {
	rustDefine(g, f, "#[inline(always)]", "")
	f.inlined = true
}

func rustGeneric(g *generator, f *function) {
	generalise(g, f)
	rustDefine(g, f, "#[inline(never)]", "<G>")
}

func rustClosure(g *generator, f *function) {
	g.capture(f)
	f.point, f.call = "", "hide(&"+f.name+" as &dyn Fn("+joined(f.passed(), func(v *variable) string { return v.declared })+") -> _)(%s)"
	by := oneOf(g, "", "move ")
	f.define = func(body string) string {
		return fmt.Sprintf("\tlet %s = %s|%s| -> %s\n{\n%s};\n", f.name, by, g.signature(f), g.resultType(f), body)
	}
}
