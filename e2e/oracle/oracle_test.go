package oracle

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/binary/debuginfo"
	"github.com/goprobe/goprobe/internal/testenv"
)

// builds are shell commands that make ./app from $SOURCES.
var builds = []struct{ name, command string }{
	{"gcc-O0", "gcc -g -O0 -o app $SOURCES"},
	{"gcc-O1", "gcc -g -O1 -o app $SOURCES"},
	{"gcc-O2", "gcc -g -O2 -o app $SOURCES"},
	{"gcc-O3-lto", "gcc -g -O3 -flto -o app $SOURCES"},
	{"gcc-O2-dwarf4-zlib", "gcc -gdwarf-4 -gz -O2 -o app $SOURCES"},
	{"gcc-O2-split", "gcc -g -gsplit-dwarf -O2 -o app $SOURCES"},
	{"gcc-O2-dwz", "gcc -g -O2 -o app $SOURCES && cp app twin && dwz -m $PWD/shared app twin"},
	{"gcc-O0-m32", "gcc -g -O0 -m32 -o app $SOURCES"},
	{"gcc-O2-m32", "gcc -g -O2 -m32 -o app $SOURCES"},
	{"clang-O0", "clang -g -O0 -o app $SOURCES"},
	{"clang-O1-dwarf4", "clang -gdwarf-4 -O1 -o app $SOURCES"},
	{"clang-O2", "clang -g -O2 -o app $SOURCES"},
	{"clang-O3-lto", "clang -g -O3 -flto -fuse-ld=lld -o app $SOURCES"},
}

func TestCompilers(t *testing.T) {
	for _, build := range builds {
		t.Run(build.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			sources := filepath.Join(testenv.Root(t), "e2e/oracle/testdata/*.c")
			testenv.Run(t, dir, "env", "SOURCES="+sources, "sh", "-c", build.command)
			app := filepath.Join(dir, "app")
			e := newExperiment(t, app, app)
			data, err := e.binary.Debug()
			must(t, err)
			lines, err := data.FileLines("values.c", 1, math.MaxInt32)
			must(t, err)
			seen := map[string]bool{}
			for _, l := range lines {
				if point := fmt.Sprint("values.c:", l.Line); !seen[point] {
					seen[point] = true
					must(t, e.add("line", point, "$vars"))
				}
				if !seen[l.Func.Name] {
					seen[l.Func.Name] = true
					must(t, e.add("entry", l.Func.Name, "$params"))
				}
			}
			e.check()
		})
	}
}

// The standard library's templates give deep inlining and long location lists.
func TestTemplates(t *testing.T) {
	for _, compiler := range []string{"g++", "clang++"} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			app := filepath.Join(t.TempDir(), "app")
			testenv.Run(t, "", compiler, "-g", "-O2", "-o", app, filepath.Join(testenv.Root(t), "e2e/oracle/testdata/templates.cc"))
			e := newExperiment(t, app, app)
			data, err := e.binary.Debug()
			must(t, err)
			functions, err := data.MatchFunctions(func(string) bool { return true })
			must(t, err)
			e.addInside(functions)
			must(t, e.add("entry", "main", "$params"))
			e.check()
		})
	}
}

func TestPython(t *testing.T) {
	t.Parallel()
	python := copyFile(t, "/usr/bin/python3.11d", t.TempDir())
	e := newExperiment(t, python, python, "-S", "-s", "-P", "-c", "import json, re; re.compile('a+b'); json.dumps({'a': [1.5, None]})")
	gap := filepath.Join(e.dir, "gap.so")
	testenv.Run(t, e.dir, "gcc", "-shared", "-fPIC", "-o", gap, filepath.Join(testenv.Root(t), "e2e/oracle/testdata/gap.c"))
	e.env = []string{"PYTHONHASHSEED=0", "PYTHONHOME=/usr", "PYTHONDONTWRITEBYTECODE=1", "LD_PRELOAD=" + gap}
	e.addFunctions("python.txt")
	e.check()
}

func TestLibc(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	libc := copyFile(t, "/lib/x86_64-linux-gnu/libc.so.6", dir)
	app := filepath.Join(dir, "app")
	testenv.Run(t, dir, "gcc", "-fno-builtin", "-Wl,-rpath,"+dir, "-o", app, filepath.Join(testenv.Root(t), "e2e/oracle/testdata/libc/calls.c"))
	e := newExperiment(t, libc, app)
	e.addFunctions("libc/functions.txt")
	data, err := e.binary.Debug()
	must(t, err)
	for _, name := range []string{"re_compile_internal", "build_trtable", "__tsearch", "__offtime", "msort_with_tmp"} {
		functions, err := data.Functions(name)
		must(t, err)
		e.addInside(functions)
	}
	e.check()
}

func copyFile(t *testing.T, path, dir string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	path = filepath.Join(dir, filepath.Base(path))
	must(t, os.WriteFile(path, data, 0o700))
	return path
}

// addFunctions probes the entries of the functions that a file of testdata
// lists: some that the workload calls, but not millions of times.
func (e *experiment) addFunctions(list string) {
	names, err := os.ReadFile(filepath.Join(testenv.Root(e.t), "e2e/oracle/testdata", list))
	must(e.t, err)
	for name := range strings.FieldsSeq(string(names)) {
		must(e.t, e.add("entry", name, "$params"))
	}
}

// addInside probes the starts of the functions' lines and ranges, by address.
func (e *experiment) addInside(functions []*debuginfo.Function) {
	data, err := e.binary.Debug()
	must(e.t, err)
	addrs := map[uint64]bool{}
	for _, f := range functions {
		lines, err := f.Lines()
		must(e.t, err)
		for _, l := range lines {
			addrs[l.Addr] = true
		}
		for _, r := range f.Ranges {
			addrs[r.Low] = true
		}
	}
	for _, addr := range slices.Sorted(maps.Keys(addrs)) {
		// At its entry, gdb shows a function as it is after the statements that left no code.
		if f, _ := data.FunctionAt(addr); f.Entry == addr {
			continue
		}
		if err := e.add("address", fmt.Sprintf("%#x", addr), "$vars"); err != nil && !strings.Contains(err.Error(), "the next instruction that takes a probe") {
			e.t.Error(err)
		}
	}
}
