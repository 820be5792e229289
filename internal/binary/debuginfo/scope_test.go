package debuginfo

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/testenv"
)

const scopeSource = `volatile long sink;
__attribute__((noinline)) void use(void *p) { __asm__ volatile("" : : "r"(p) : "memory", "rdi", "rsi"); }
long seventh(register long a, long b, long c, long d, long e, long f, long g)
{
	long late = a + b + c + d + e + f;
	use(&late);
	return late + g;
}
int steps(int n)
{
	n += 5;
	n *= 2;
	sink = n;
	use(0);
	return 0;
}
long shadow(long x)
{
	{
		sink = x;
		long x = 9;
		sink = x;
	}
	return x;
}
int main(void) { return 0; }
`

// place describes where a variable is at the start of a line.
func place(t *testing.T, d *Data, line int, name string) string {
	t.Helper()
	l := only(t, fmt.Sprint("line ", line), must(d.FileLines("app.c", line, line))(t))
	s := l.Func.ScopeAt(l.Addr, line)
	return describeLocation(s.Locate(s.Lookup(name)))
}

func describeLocation(l Location) string {
	switch l.Kind {
	case Memory:
		return "at " + l.X.String()
	case Value:
		return l.X.String()
	case Pieces:
		var parts []string
		for _, p := range l.Pieces {
			parts = append(parts, describeLocation(p.Location))
		}
		return strings.Join(parts, ", ")
	default:
		return l.Cause
	}
}

func TestUnoptimised(t *testing.T) {
	for _, compiler := range []string{"gcc", "gcc -gno-record-gcc-switches", "clang", "clang -fomit-frame-pointer"} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			d := open(t, testenv.Build(t, compiler+" -g", "app.c", scopeSource))
			f := function(t, d, "seventh")
			for addr := f.Entry; addr < f.BodyStart(); addr++ {
				for _, v := range f.Params()[:6] {
					if l := f.ScopeAt(addr, 0).Locate(v); l.Kind != Unavailable {
						t.Fatalf("%s is believed %d bytes into the prologue: %s", v.Name, addr-f.Entry, describeLocation(l))
					}
				}
			}
			equal(t, "b at entry", f.ScopeAt(f.Entry, 0).Locate(f.Params()[1]).Cause, InPrologue)
			equal(t, "the caller's slot at entry", describeLocation(f.ScopeAt(f.Entry, 0).Locate(f.Params()[6])), "at (%sp + 8)")
			ret := f.Ranges[0].High - 1
			equal(t, "the caller's slot at the return", describeLocation(f.ScopeAt(ret, 0).Locate(f.Params()[6])), "at (%sp + 8)")
			equal(t, "body", must(d.PositionAt(f.BodyStart()))(t).Line, 5)
			equal(t, "before its declaration", place(t, d, 5, "late"), NotDeclared)
			equal(t, "before a shadow is declared", place(t, d, 20, "x"), place(t, d, 24, "x"))
			if inner := place(t, d, 22, "x"); inner == place(t, d, 24, "x") || !strings.HasPrefix(inner, "at ") {
				t.Errorf("the inner x is %s", inner)
			}
		})
	}
}

// gcc starts lines 11 to 13 at one address, and tells them apart by view.
func TestViews(t *testing.T) {
	for _, flags := range []string{"-gdwarf-4", "-gdwarf-5", "-gdwarf-4 -gsplit-dwarf", "-gdwarf-5 -gsplit-dwarf"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			d := open(t, testenv.Build(t, "gcc -O2 "+flags, "app.c", scopeSource))
			equal(t, "line 11", place(t, d, 11, "n"), "%di")
			equal(t, "line 12", place(t, d, 12, "n"), "(%di + 5)")
			f := function(t, d, "steps")
			n := f.Params()[0]
			equal(t, "entry", describeLocation(f.ScopeAt(f.Entry, 0).Locate(n)), "%di")
			last := f.ScopeAt(f.Ranges[0].High-1, 0)
			if cause := last.Locate(n).Cause; !strings.HasPrefix(cause, ir.OptimizedOut) {
				t.Errorf("at the return, n is %q", cause)
			}
			equal(t, "nearest live lines", last.LiveLines(n, 2), []int{12, 13})
			equal(t, "live from", last.LiveRanges(n)[0].Low, f.Entry)
		})
	}
}

const goSource = `package main

type pair[T any] struct{ a, b T }

//go:noinline
func (p *pair[T]) first(label string, _ int) (T, error) { println(label); return p.a, nil }

func double(n int) int { println(n); return n * 2 }

var counter = 3
var kept *int

//go:noinline
func escape(n int) {
	local := n + 1
	kept = &local
	println(n)
}

func main() {
	(&pair[int]{1, 2}).first("x", double(counter)+double(counter+1))
	escape(counter)
}
`

func TestGo(t *testing.T) {
	t.Parallel()
	d := open(t, testenv.Build(t, "go build", "app.go", goSource))
	methods := must(d.Functions("main.(*pair).first"))(t)
	f := methods[slices.IndexFunc(methods, func(f *Function) bool { return strings.Contains(f.Name, "go.shape") })]
	var results []bool
	for _, v := range f.Params() {
		if !strings.HasPrefix(v.Name, ".") {
			results = append(results, v.Result)
		}
	}
	equal(t, "which parameters are results", results, []bool{false, false, false, true, true})
	s := f.ScopeAt(f.Entry, 0)
	equal(t, "a string", s.Lookup("label").Type.Underlying().GoKind, uint8(reflect.String))
	equal(t, "its pieces", describeLocation(s.Locate(s.Lookup("label"))), "%cx, %di")
	equal(t, "a global of the package", s.Lookup("counter").Static().X, ir.Addr(symbol(t, d, "main.counter")))
	equal(t, "inlined copies", len(must(d.Functions("main.double"))(t)), 2)
	if must(d.TypeNamed("runtime.errorString"))(t).RuntimeType == 0 {
		t.Error("a type that is used as an error has no run-time descriptor")
	}
	l := only(t, "line 16", must(d.FileLines("app.go", 16, 16))(t))
	equal(t, "an escaped local", l.Func.ScopeAt(l.Addr, 16).Lookup("local").Type.Name, "int")
}

const rustSource = `mod geo {
    pub enum Shape { Dot, Circle(u32), Square { side: u8 } }
    #[inline(never)]
    pub fn area(shape: Shape, label: Option<&u8>) -> u32 {
        match shape { Shape::Dot => label.is_some() as u32, Shape::Circle(r) => r, Shape::Square { side } => side as u32 }
    }
}
fn main() {
    for shape in [geo::Shape::Dot, geo::Shape::Circle(2), geo::Shape::Square { side: 1 }] {
        geo::area(shape, None);
    }
}
`

func TestRust(t *testing.T) {
	t.Parallel()
	d := open(t, testenv.Build(t, "rustc -g", "app.rs", rustSource))
	f := function(t, d, "geo::area")
	equal(t, "name", f.Name, "app::geo::area")
	cases := func(v *Variable) (list []string) {
		for _, c := range v.Type.Variants().Cases {
			list = append(list, fmt.Sprint(c.Name, c.Match))
		}
		return list
	}
	equal(t, "tagged", cases(f.Params()[0]), []string{"Dot[0]", "Circle[1]", "Square[2]"})
	equal(t, "with a niche", cases(f.Params()[1]), []string{"None[0]", "Some[]"})
	equal(t, "at entry", f.ScopeAt(f.Entry, 0).Locate(f.Params()[1]).Cause, InPrologue)
	equal(t, "in the body", f.ScopeAt(f.BodyStart(), 0).Locate(f.Params()[1]).Kind, Memory)
}

func TestTyped(t *testing.T) {
	t.Parallel()
	for compiler, want := range map[string]bool{"gcc -g": true, "gcc -g1": false, "clang -O1 -g1 -fdebug-info-for-profiling": false} {
		equal(t, compiler, function(t, open(t, testenv.Build(t, compiler, "app.c", scopeSource)), "main").Typed(), want)
	}
}
