package matrix

import (
	"fmt"
	"slices"
)

// CPP is C++17, with all that C has but definitions in the old style.
var CPP = func() *Language {
	l := *C
	l.file, l.borrowed, l.blank = "app.cc", "%s const &", new("")
	l.kinds = slices.Concat(cKinds, cppKinds)
	l.forms = slices.Concat(cForms, []form{cppMethod, cppMethod, cppPack, cppLambda})
	return &l
}()

var cppKinds = []kind{
	fixed(6,
		valueType{name: "std::string", traits: owning, make: "return std::string(next_s()) + next_s() + next_s();", show: "put_s(v.c_str());"},
		valueType{name: "std::string_view", make: "return next_s();", show: "put_s(v.data());"},
		valueType{
			name: "Mode", decl: "enum class Mode : unsigned char { Off = 3, On = 200 };",
			make: "return next() & 1 ? Mode::On : Mode::Off;", show: `put_s(v == Mode::On ? "On" : "Off");`,
		}),
	{weight: 3, build: cppVector, nests: true},
	{weight: 5, build: cppReference, nests: true},
	{weight: 12, build: cppClass, nests: true},
}

func cppVector(g *generator, inner picker) *valueType {
	of := inner(0)
	for of.name == "bool" || of.name == "char" {
		of = inner(0)
	}
	name := "std::vector<" + of.name + ">"
	return &valueType{
		name: name, traits: owning, parts: []part{selector("[0]", of)},
		make: fmt.Sprintf("%s v; for (int n = next() %% 3; n >= 0; n--) v.push_back(%s); return v;", name, of.made()),
		show: list(cLoop("v.size()"), g.shown(of, "v[i]")),
	}
}

func cppReference(g *generator, inner picker) *valueType {
	to := inner(0)
	return &valueType{
		name: to.name + " &", traits: alone, parts: to.parts,
		make: fmt.Sprintf("return *new (%s)(%s);", to.name, to.made()), show: g.shown(to, "v"),
	}
}

// cppClass has a base, or one of the members that decide whether it is passed in registers.
func cppClass(g *generator, inner picker) *valueType {
	var base, m members
	for i := range g.IntN(3) {
		base.addC(g, fmt.Sprint("b", i), inner(0))
	}
	for i := range 1 + g.IntN(2) {
		m.addC(g, fmt.Sprint("m", i), inner(0))
	}
	name := g.newName()
	special := oneOf(g, "", "%s() {}", "~%s() { fence(); }", "~%s() = default;", "virtual void of%s() {}", "static int in%s;")
	if special != "" {
		m.decl += fmt.Sprintf(special, name)
	}
	m.make, m.fields, m.parts = base.make+m.make, append(base.fields, m.fields...), append(base.parts, m.parts...)
	m.traits |= owning
	return m.cRecord(g, "struct Base%[1]s { "+base.decl+"}; struct %[1]s : "+oneOf(g, "", "", "", "virtual ")+"Base%[1]s")
}

func cppMethod(g *generator, f *function) {
	class := fmt.Sprint("Class", f.id)
	f.point, f.call = "space::"+class+"::"+f.name, "space::"+class+"()."+f.name+"(%s)"
	prefix := oneOf(g, "", "virtual", "static")
	f.define = func(body string) string {
		return fmt.Sprintf("namespace space { struct %s { %s EXPORTED %s %s(%s)\n{\n%s}\n}; }\n", class, prefix, g.resultType(f), f.name, g.signature(f), body)
	}
}

// cppPack takes a parameter pack, which moves the parameters after it.
func cppPack(g *generator, f *function) {
	a, b := g.pick(1, 0), g.pick(1, 0)
	f.params = append(f.params, &variable{name: "args_0", typ: a, special: true}, &variable{name: "args_1", typ: b, special: true})
	f.call = fmt.Sprintf("%s<%s, %s>(args_0, args_1, %%s)", f.name, a.name, b.name)
	f.define = func(body string) string {
		return fmt.Sprintf("template <class... Pack> EXPORTED %s %s(Pack... args, %s)\n{\n%s}\n", g.resultType(f), f.name, g.signature(f), body)
	}
}

func cppLambda(g *generator, f *function) {
	g.capture(f)
	f.point = ""
	by := oneOf(g, "=", "&")
	f.define = func(body string) string {
		return fmt.Sprintf("\tauto %s = [%s](%s) EXPORTED_LAMBDA -> %s\n{\n%s};\n", f.name, by, g.signature(f), g.resultType(f), body)
	}
}
