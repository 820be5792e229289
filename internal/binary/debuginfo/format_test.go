package debuginfo

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/binary/debugfile"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/testenv"
)

// formats are shell commands that make ./app from $SOURCES.
var formats = map[string]string{
	"gcc-O0":           "g++ -g -o app $SOURCES",
	"gcc-O2":           "g++ -g -O2 -o app $SOURCES",
	"gcc-dwarf4-zlib":  "g++ -gdwarf-4 -gz -O2 -o app $SOURCES",
	"gcc-dwarf64":      "g++ -g -gdwarf64 -O2 -o app $SOURCES",
	"gcc-zstd":         "g++ -g -O2 -o app $SOURCES && objcopy --compress-debug-sections=zstd app",
	"gcc-lto":          "g++ -g -O1 -flto -rdynamic -o app $SOURCES",
	"gcc-types4":       "g++ -gdwarf-4 -fdebug-types-section -O2 -o app $SOURCES",
	"gcc-types5":       "g++ -g -fdebug-types-section -O2 -o app $SOURCES",
	"gcc-split4":       "g++ -gdwarf-4 -gsplit-dwarf -O2 -o app $SOURCES",
	"gcc-split5-types": "g++ -g -gsplit-dwarf -fdebug-types-section -O2 -o app $SOURCES",
	"gcc-dwp4":         "g++ -gdwarf-4 -gsplit-dwarf -fdebug-types-section -O2 -o app $SOURCES && dwp -e app && rm *.dwo",
	"gcc-dwz":          "g++ -g -O2 -o app $SOURCES && cp app twin && dwz -m $PWD/shared app twin",
	"gcc-dwz5":         "g++ -g -O2 -o app $SOURCES && cp app twin && dwz -5 -m $PWD/shared app twin",
	"gcc-arm64":        "aarch64-linux-gnu-g++ -g -O2 -o app $SOURCES",
	"clang-O0":         "clang++ -g -o app $SOURCES",
	"clang-O2":         "clang++ -g -O2 -o app $SOURCES",
	"clang-dwarf4":     "clang++ -gdwarf-4 -O2 -ffunction-sections -o app $SOURCES",
	"clang-lto":        "clang++ -g -O2 -flto -fuse-ld=lld -rdynamic -o app $SOURCES",
	"clang-types":      "clang++ -g -fdebug-types-section -O2 -o app $SOURCES",
	"clang-split4":     "clang++ -gdwarf-4 -gsplit-dwarf -O2 -c $SOURCES && clang++ -o app *.o",
	"clang-dwp5":       "clang++ -g -gsplit-dwarf -fdebug-types-section -O2 -c $SOURCES && clang++ -o app *.o && llvm-dwp -e app -o app.dwp && rm *.dwo",
}

func build(t testing.TB, command string) string {
	t.Helper()
	dir := t.TempDir()
	testenv.Run(t, dir, "env", "SOURCES="+filepath.Join(testenv.Root(t), "internal/binary/debuginfo/testdata/*.cc"), "sh", "-c", command)
	return filepath.Join(dir, "app")
}

func open(t testing.TB, path string) *Data {
	t.Helper()
	f := must(elfsym.Open(path))(t)
	o := debugfile.Options{}
	d := must(Open(f, nil, SearchFor(f, path, o)))(t)
	t.Cleanup(func() { _, _ = d.Close(), f.Close() })
	return d
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func only[T any](t testing.TB, what string, list []T) T {
	t.Helper()
	if len(list) != 1 {
		t.Fatalf("%s: found %d, want 1: %v", what, len(list), list)
	}
	return list[0]
}

func global(t testing.TB, d *Data, name string) *Variable {
	t.Helper()
	return only(t, name, must(d.Globals(name))(t))
}

func function(t testing.TB, d *Data, name string) *Function {
	t.Helper()
	return only(t, name, must(d.Functions(name))(t))
}

func symbol(t testing.TB, d *Data, name string) uint64 {
	t.Helper()
	return only(t, name, elfsym.Select(d.bin.Lookup(name), "")).Addr
}

// Every format must give the same answers, which come from the source and the
// symbol table.
func TestFormats(t *testing.T) {
	for name, command := range formats {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := open(t, build(t, command))
			checkFunctions(t, d)
			checkInlinedCopies(t, d)
			checkGlobals(t, d)
			checkTypes(t, d)
			d.searches = searchesPerIndex // the index of names must agree with the byte search
			checkFunctions(t, d)
			checkInlinedCopies(t, d)
			equal(t, "gaps", d.Gaps(), nil)
		})
	}
}

func checkFunctions(t *testing.T, d *Data) {
	const mangled = "_ZNK3geo5Shape4areaEi"
	for _, name := range []string{"geo::Shape::area", "Shape::area", "area", mangled} {
		f := function(t, d, name)
		equal(t, name, fmt.Sprintln(f.Name, f.Entry, f.Result(), f.Decl().Line), fmt.Sprintln("geo::Shape::area", symbol(t, d, mangled), "int", 21))
	}
	area := function(t, d, "area")
	var params []string
	for _, v := range area.Params() {
		if l := area.ScopeAt(area.BodyStart(), 0).Locate(v); l.Kind == Unavailable {
			t.Errorf("%s: %s", v.Name, l.Cause)
		}
		params = append(params, v.Name)
	}
	equal(t, "parameters", params, []string{"this", "scale"})
	equal(t, "static member from a method", area.ScopeAt(area.Entry, 0).Lookup("count").Static().X, ir.Addr(symbol(t, d, "_ZN3geo5Shape5countE")))
	equal(t, "instances", len(must(d.Functions("geo::twice"))(t)), 2)
	equal(t, "one instance", function(t, d, "twice<int>").Name, "geo::twice<int>")
	equal(t, "part of a name", len(must(d.Functions("rea"))(t)), 0)
	equal(t, "by pattern", len(must(d.MatchFunctions(func(name string) bool { return strings.HasPrefix(name, "geo::tw") }))(t)), 2)
}

func checkInlinedCopies(t *testing.T, d *Data) {
	var callers []string
	for _, f := range must(d.Functions("shared"))(t) {
		callers = append(callers, fmt.Sprintf("%s %s:%d", f.Caller.Name, filepath.Base(f.CallSite().File), f.CallSite().Line))
	}
	slices.Sort(callers)
	equal(t, "callers", callers, []string{"elsewhere other.cc:9", "main shapes.cc:42"})
	lines := must(d.FileLines("testdata/shared.h", 5, 5))(t)
	equal(t, "sites of a line", len(lines), 2)
	for _, l := range lines {
		equal(t, "the line's function", l.Func.Name, "shared")
	}
	f := must(d.Functions("shared"))(t)[0]
	frames := must(d.Frames(f.Ranges[0].Low))(t)
	equal(t, "frames", frames[1:], []ir.Frame{{Func: f.Caller.Name, File: f.CallSite().File, Line: f.CallSite().Line}})
}

func checkGlobals(t *testing.T, d *Data) {
	addr := symbol(t, d, "shape")
	equal(t, "shape", global(t, d, "shape").Static().X, ir.Addr(addr))
	equal(t, "by address", must(d.GlobalAt(addr, ""))(t).Name, "shape")
	equal(t, "sink", global(t, d, "sink").Type.String()[:13], "volatile long")
	if v := global(t, d, "per_thread"); d.arch.Name == ir.ARM64 {
		equal(t, "left to the symbol table", v.Declaration(), true)
	} else {
		equal(t, "per_thread", v.Static(), Location{Kind: ThreadLocal, Offset: symbol(t, d, "per_thread")})
	}
}

func describe(members []Member) (list []string) {
	for _, m := range members {
		switch {
		case m.Artificial:
		case m.Static:
			list = append(list, "static "+m.Variable().Name)
		case m.Virtual:
			list = append(list, "virtual "+m.Type.Name)
		default:
			list = append(list, fmt.Sprintf("%s@%d:%d", m.Name, m.BitOffset, m.BitSize))
		}
	}
	return list
}

func checkTypes(t *testing.T, d *Data) {
	equal(t, "bitfields", describe(global(t, d, "bits").Type.Members()), []string{"low@0:3", "mid@3:7", "wide@10:40"})
	members := slices.DeleteFunc(global(t, d, "shape").Type.Members(), func(m Member) bool { return m.Artificial })
	equal(t, "members", describe(members),
		[]string{"virtual geo::Base", "static geo::Shape::count", "grid@64:0", "@448:0", "name@512:0", "callback@576:0"})
	object := ir.Reg("di")
	equal(t, "virtual base", members[0].Address(object).X.String(), "(%di + load64((load64(%di) + -24)))")
	grid := members[2].Type
	equal(t, "grid", []int64{grid.Len(), grid.Elem().Len(), grid.Elem().Elem().Len(), grid.Size(), grid.Elem().Size()}, []int64{2, 3, 4, 48, 24})
	equal(t, "spelling", []string{members[4].Type.String(), members[5].Type.String()}, []string{"const char * const", "int (*)(int, ...)"})
	equal(t, "enumerators", global(t, d, "kind").Type.Enumerators(), []ir.Enumerator{{Name: "Flat", Value: -1}, {Name: "Round", Value: 2}})
	equal(t, "defined in another unit", global(t, d, "hidden").Type.Elem().Size(), 24)
	equal(t, "with a destructor", global(t, d, "owner").Type.PassedByReference(), true)
	equal(t, "trivial", global(t, d, "plain").Type.Elem().PassedByReference(), false)
}

func TestMissingSplitFile(t *testing.T) {
	t.Parallel()
	d := open(t, build(t, "g++ -g -gsplit-dwarf -o app $SOURCES && cp app-shapes.dwo app-other.dwo"))
	equal(t, "bodies", len(must(d.Functions("elsewhere"))(t)), 0)
	if gap := only(t, "gaps", d.Gaps()); !strings.Contains(gap, "app-other.dwo") {
		t.Errorf("the gap does not name the file: %s", gap)
	}
}

// One function among many units must cost the decoding of one unit, although
// every other declares and calls it.
func TestReadsOnlyNeededUnits(t *testing.T) {
	t.Parallel()
	d := open(t, build(t, `echo 'int wanted(int n) { return n; } int main(void) { return 0; }' > main.c
		for i in 1 2 3 4 5 6; do echo "int wanted(int); int caller$i(void) { return wanted($i) + 1; }" > $i.c; done
		gcc -g -O2 -o app *.c`))
	function(t, d, "wanted")
	decoded := slices.DeleteFunc(slices.Clone(d.main.units), func(u *unit) bool { return u.nodes == nil })
	equal(t, "the unit decoded", only(t, "units decoded", decoded).root().unitName(), "main.c")
}
