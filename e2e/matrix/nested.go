package matrix

import (
	"fmt"
	"regexp"
	"strings"
)

// The nested languages have containers, smart pointers and dynamic types inside one
// another. Their programs print what those mean, as goprobe does with --depth.
var (
	NestedCPP = nested(CPP, "p", nestedCPPKinds, func(prelude string) string {
		for header := range strings.FieldsSeq("array deque forward_list list map memory optional set unordered_map variant") {
			prelude += "#include <" + header + ">\n"
		}
		return prelude
	})
	NestedGo   = nested(Go, "p", nestedGoKinds, func(prelude string) string { return prelude })
	NestedRust = nested(Rust, "(*p)", nestedRustKinds, func(prelude string) string {
		return prelude + "use std::{cell::RefCell, collections::*, rc::Rc, sync::{Arc, Mutex}};\n"
	})
)

// NestedHeight is how deep their types nest, and so the most levels that one has.
const NestedHeight = 3

func nested(base *Language, parameter string, kinds []kind, prelude func(string) string) *Language {
	l := *base
	l.kinds, l.prelude, l.nestedValue = kinds, prelude(l.prelude), parameter
	return &l
}

// writeNested writes a function that is given one value, and its driver.
func (g *generator) writeNested(id int) {
	t := g.pick(NestedHeight, 0)
	for t.height < NestedHeight-1 {
		t = g.pick(NestedHeight, 0)
	}
	name := fmt.Sprint("f", id)
	parameter := fmt.Sprintf(g.variable, "p", fmt.Sprintf(g.borrowed, t.name))
	fmt.Fprintf(&g.source, g.function, name, parameter, g.none, "fence();")
	var driver code
	g.declareAs(&driver, "v", t, t.made())
	values := g.values(g.nestedValue, "v", t)
	values = values[:min(len(values), 3)] // three searches in one value can pass the limit on its size
	g.probes = append(g.probes, Probe{Place: Entry, Point: g.qualifier + name, Reads: g.print(&driver, values)})
	driver.line("%s(%sv);", name, g.lend)
	fmt.Fprintf(&g.source, g.function, fmt.Sprint("run", id), "", g.none, "\n"+driver.String())
}

// A shape is a family of types with one type inside. In its texts ELEM is that
// type, MAKE a value of it, and SHOW the statement that prints the one called e.
type shape struct {
	name, make, show string
	// spec and source, if set, select an element that every value has.
	spec, source string
}

// shapes is the kind of any of them. element is how a body refers to the value that e names.
func shapes(weight int, element string, all ...shape) kind {
	return kind{weight: weight, nests: true, build: func(g *generator, inner picker) *valueType {
		s, of := oneOf(g, all...), inner(0)
		fill := strings.NewReplacer("ELEM", of.name, "MAKE", of.made(), "SHOW", g.shown(of, element)).Replace
		t := &valueType{name: fill(s.name), make: fill(s.make), show: fill(s.show), traits: owning}
		if s.spec != "" {
			t.parts = []part{{s.spec, s.source, of}}
		}
		return t
	}}
}

// each prints brackets around a loop's items.
func each(brackets, counter, loop, item string) string {
	return fmt.Sprintf(`%s %s; %s { if (n > 0) { put(","); }; n += 1; %s }; %s`, put(brackets[:1]), counter, loop, item, put(brackets[1:]))
}

const (
	integerKey = `put("\""); put_i(k); put("\":"); SHOW`
	textKey    = `put_s(k); put(":"); SHOW`
)

func cppItems(name, add string) shape {
	return shape{name: name, show: each("[]", "int n = 0", "for (auto &e : v)", "SHOW"), make: name + " v; for (int n = next() % 5; n--;) v." + add + "; return v;"}
}

func cppMap(kind, key, randomKey, knownKey, show string) shape {
	name := "std::" + kind + "<" + key + ", ELEM>"
	return shape{
		name: name, spec: "%s[" + knownKey + "]", source: "%s.at(" + knownKey + ")",
		make: fmt.Sprintf("%s v; v[%s] = MAKE; for (int n = next() %% 4; n--;) v[%s] = MAKE; return v;", name, knownKey, randomKey),
		show: each("{}", "int n = 0", "for (auto &[k, e] : v)", show),
	}
}

var (
	cppTextKey     = strings.Replace(textKey, "(k)", "(k.c_str())", 1)
	nestedCPPKinds = []kind{
		fixed(8, valueType{name: "int16_t", make: "return next();", show: "put_i(v);"}, valueType{name: "uint64_t", make: "return next();", show: "put_u(v);"},
			valueType{name: "double", make: "return next_f();", show: "put_f(v);"},
			valueType{
				name: "std::set<int>", traits: owning, make: "std::set<int> v; for (int n = next() % 9; n--;) v.insert(next()); return v;",
				show: each("[]", "int n = 0", "for (int e : v)", "put_i(e);"),
			}),
		cppKinds[0],
		shapes(40, "e",
			cppItems("std::vector<ELEM>", "push_back(MAKE)"), cppItems("std::list<ELEM>", "push_back(MAKE)"),
			cppItems("std::deque<ELEM>", "push_front(MAKE)"), cppItems("std::forward_list<ELEM>", "push_front(MAKE)"),
			shape{"std::array<ELEM, 2>", "return {MAKE, MAKE};", each("[]", "int n = 0", "for (auto &e : v)", "SHOW"), "%s[1]", "%s[1]"},
			cppMap("map", "int", "next()", "7", integerKey), cppMap("unordered_map", "int", "next()", "7", integerKey),
			cppMap("map", "std::string", "next_s()", `"key"`, cppTextKey), cppMap("unordered_map", "std::string", "next_s()", `"key"`, cppTextKey),
			shape{"std::shared_ptr<ELEM>", "return std::make_shared<ELEM>(MAKE);", "auto &e = *v; SHOW", "(*%s)", "(*%s)"},
			shape{name: "std::unique_ptr<ELEM>", make: "return next() % 3 ? std::make_unique<ELEM>(MAKE) : nullptr;", show: `if (v) { auto &e = *v; SHOW } else put("null");`},
			shape{name: "std::optional<ELEM>", make: "std::optional<ELEM> v; if (next() % 3) v.emplace(MAKE); return v;", show: `if (v) { auto &e = *v; SHOW } else put("null");`},
			shape{
				name: "std::variant<int, ELEM>", make: "std::variant<int, ELEM> v; if (next() % 3) v.emplace<1>(MAKE); else v.emplace<0>(next()); return v;",
				show: "if (v.index()) { auto &e = std::get<1>(v); SHOW } else put_i(std::get<0>(v));",
			}),
	}
)

// A map of more than eight entries has another layout.
func goMap(key, randomKey, knownKey, show string) shape {
	return shape{
		name: "map[" + key + "]ELEM", spec: "%s[" + knownKey + "]", source: "%s[" + knownKey + "]",
		make: fmt.Sprintf("v := map[%s]ELEM{%s: MAKE}; for n := next()%%4*next()%%11; n > 0; n-- { v[%s] = MAKE }; return v", key, knownKey, randomKey),
		show: each("{}", "n := 0", "for k, e := range v", show),
	}
}

var nestedGoKinds = []kind{
	fixed(10, goInteger("int16", "s16"), goInteger("uint64", "u64"), goFloat("float64"), valueType{name: "string", make: "return next_s()", show: "put_s(v)"}),
	shapes(24, "e", goMap("int64", "int64(next())", "7", integerKey), goMap("string", "next_s()", `"key"`, textKey),
		shape{name: "*ELEM", make: "if next()%4 == 0 { return nil }; v := MAKE; return &v", show: `if v == nil { put("null") } else { e := *v; SHOW }`}),
	{weight: 8, build: goSlice, nests: true},
	{weight: 8, build: goStruct, nests: true},
	{weight: 8, build: goInterface, nests: true},
}

var goNamedType = regexp.MustCompile(`T\d+`)

// goInterface is a struct that holds a value of a known type in an interface.
func goInterface(g *generator, inner picker) *valueType {
	of := inner(0)
	name, dynamic := g.newName(), put(`"`+goNamedType.ReplaceAllString(of.name, "main.$0")+`"`)
	return &valueType{
		name: name, decl: "type " + name + " struct { held any }", make: "return " + name + "{" + of.made() + "}",
		show: object(field{"held", object(field{"type", dynamic}, field{"value", g.shown(of, "v.held.("+of.name+")")})}),
	}
}

func rustItems(name string) shape {
	return shape{name: name, make: "(0..next() % 5).map(|_| MAKE).collect()", show: each("[]", "let mut n = 0", "for e in v.iter()", "SHOW")}
}

// A B-tree of more than eleven entries has inner nodes.
func rustMap(kind, key, randomKey, knownKey, show string) shape {
	return shape{
		name: kind + "<" + key + ", ELEM>", spec: "%s[" + knownKey + "]", source: "%s[&" + knownKey + "]",
		make: fmt.Sprintf("(0..next() %% 4 * (next() %% 5)).map(|_| (%s, MAKE)).chain([(%s, MAKE)]).collect()", randomKey, knownKey),
		show: each("{}", "let mut n = 0", "for (&k, e) in v.iter()", show),
	}
}

func rustPointer(name string) shape {
	return shape{name + "<ELEM>", name + "::new(MAKE)", "let e = &**v; SHOW", "(*%s)", "(*%s)"}
}

var nestedRustKinds = []kind{
	fixed(10, rustInteger("i16", "s16"), rustInteger("u64", "u64"), valueType{name: "String", traits: owning, make: "next_s().to_string()", show: "put_s(v);"}),
	shapes(36, "*e", rustItems("Vec<ELEM>"), rustItems("VecDeque<ELEM>"), rustPointer("Box"), rustPointer("Rc"), rustPointer("Arc"),
		rustMap("HashMap", "i64", "next() as i64", "7", integerKey), rustMap("BTreeMap", "i64", "next() as i64", "7", integerKey),
		rustMap("HashMap", "&'static str", "next_s()", `"key"`, textKey), rustMap("BTreeMap", "&'static str", "next_s()", `"key"`, textKey),
		shape{name: "RefCell<ELEM>", make: "RefCell::new(MAKE)", show: "let e = v.borrow(); SHOW"},
		shape{name: "Mutex<ELEM>", make: "Mutex::new(MAKE)", show: "let e = v.lock().unwrap(); SHOW"}),
	{weight: 4, build: rustTuple, nests: true},
	{weight: 4, build: rustOption, nests: true},
	{weight: 4, build: rustEnum, nests: true},
}
