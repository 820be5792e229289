package elfsym_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/testenv"
)

const library = `
#include <sys/sdt.h>
extern int imported;
int exported = 1, unused = 2;
static volatile int private = 3;
__thread int fixed __attribute__((tls_model("initial-exec")));
__thread int lazy;
int f_old(void) { DTRACE_PROBE1(lib, old, 5); return imported + exported + private + fixed + lazy; }
int f_new(void) { return 2; }
__asm__(".symver f_old, f@V1; .symver f_new, f@@V2");
`

func buildLibrary(t testing.TB, flags string) string {
	dir := testenv.Dir(t, map[string]string{"lib.c": library, "versions": "V1 { f; }; V2 { f; } V1;"})
	testenv.Run(t, dir, "gcc", strings.Fields("-O1 -g -idirafter /usr/include/x86_64-linux-gnu -shared -fPIC -Wl,--version-script=versions -o lib.so lib.c "+flags)...)
	return filepath.Join(dir, "lib.so")
}

func open(t *testing.T, path string) *elfsym.File {
	f, err := elfsym.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func one(t *testing.T, f *elfsym.File, name, qualifier string) elfsym.Symbol {
	t.Helper()
	found := elfsym.Select(f.Lookup(name), qualifier)
	if len(found) != 1 {
		t.Fatalf("%s@%s: got %+v, want one symbol", name, qualifier, found)
	}
	return found[0]
}

func TestLibrary(t *testing.T) {
	for _, flags := range []string{"-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld", "-m32", "-s"} {
		t.Run(flags, func(t *testing.T) {
			path := buildLibrary(t, flags)
			f := open(t, path)
			for qualifier, want := range map[string]string{"": "f_new", "V2": "f_new", "@V2": "f_new", "V1": "f_old"} {
				if got := one(t, f, "f", qualifier); got.Addr != one(t, f, want, "").Addr {
					t.Errorf("f@%s is %+v, want %s", qualifier, got, want)
				}
			}
			relocations := testenv.Run(t, "", "readelf", "-rW", path)
			for _, name := range []string{"imported", "exported", "fixed"} {
				loc, err := f.Locate(one(t, f, name, ""))
				_, line, _ := strings.Cut(relocations, fmt.Sprintf("\n%0*x ", 2*f.PointerSize(), loc.Addr))
				line, _, _ = strings.Cut(line, "\n")
				if err != nil || !loc.Indirect || loc.ThreadLocal != (name == "fixed") || !strings.Contains(line, name) {
					t.Errorf("%s: got %+v, %v, whose relocation is %q", name, loc, err, line)
				}
			}
			if loc, _ := f.Locate(one(t, f, "unused", "")); loc.Indirect || !loc.MayBeCopied {
				t.Errorf("unused: got %+v", loc)
			}
			if _, err := f.Locate(one(t, f, "lazy", "")); !errors.Is(err, elfsym.ErrDynamicTLS) {
				t.Errorf("lazy: got %v", err)
			}
			if f.Stripped() != (flags == "-s") || f.IsExecutable() {
				t.Errorf("stripped %v, executable %v", f.Stripped(), f.IsExecutable())
			}
			if !f.Stripped() {
				if data := f.Data(one(t, f, "private", "lib.c").Addr, 4); binary.LittleEndian.Uint32(data) != 3 {
					t.Errorf("private holds %v", data)
				}
			}
			if got := f.Containing("ported"); len(elfsym.Select(got, "")) != 1 || len(f.Containing("")) != len(f.Symbols()) {
				t.Errorf("Containing: got %+v", got)
			}
			sites, err := f.USDTs()
			if err != nil || len(sites) != 1 || sites[0].Args != "-4@$5" {
				t.Fatalf("USDTs: %+v, %v", sites, err)
			}
			for range 20 { // past the point where scanning gives way to an index
				if s, _ := f.SymbolAt(sites[0].Addr); s.Addr != one(t, f, "f_old", "").Addr {
					t.Fatalf("the USDT site is in %+v", s)
				}
			}
			if notes := testenv.Run(t, "", "readelf", "-n", path); !strings.Contains(notes, "Build ID: "+f.BuildID()+"\n") {
				t.Errorf("build id %s is not in\n%s", f.BuildID(), notes)
			}
		})
	}
}

func TestThreadLocalOfExecutable(t *testing.T) {
	const source = `
#include <stdio.h>
__thread char first = 1;
__thread long aligned __attribute__((aligned(64)));
__thread char last;
int main(void) {
	char *tp = __builtin_thread_pointer();
	printf("first %td aligned %td last %td ", &first - tp, (char *)&aligned - tp, &last - tp);
}`
	for _, flags := range []string{"", "-static", "-fuse-ld=lld", "-m32"} {
		path := testenv.Build(t, "gcc "+flags, "app.c", source)
		f, got := open(t, path), ""
		for _, name := range []string{"first", "aligned", "last"} {
			loc, err := f.Locate(one(t, f, name, ""))
			if err != nil {
				t.Fatal(err)
			}
			got += fmt.Sprintf("%s %d ", name, loc.Offset)
		}
		if want := testenv.Run(t, "", path); strings.TrimSpace(got) != strings.TrimSpace(want) {
			t.Errorf("gcc %s: got %q, want %q", flags, got, want)
		}
	}
}

func compressed(t testing.TB, path, how string) []byte {
	testenv.Run(t, "", "objcopy", "--compress-debug-sections="+how, path, path+how)
	data, err := os.ReadFile(path + how)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestCompressedSections(t *testing.T) {
	path := buildLibrary(t, "")
	want, _ := open(t, path).SectionData(".debug_info")
	for _, how := range []string{"zlib", "zlib-gnu", "zstd"} {
		f, err := elfsym.Parse(compressed(t, path, how))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := f.SectionData(".debug_info"); err != nil || len(got) == 0 || !bytes.Equal(got, want) {
			t.Errorf("%s: got %d bytes, %v; want %d", how, len(got), err, len(want))
		}
	}
	for size, message := range map[uint64]string{1 << 40: "past the limit", 1 << 30: "bad compression header"} {
		data := compressed(t, path, "zlib")
		headers, _ := elf.NewFile(bytes.NewReader(data))
		binary.LittleEndian.PutUint64(data[headers.Section(".debug_info").Offset+8:], size)
		f, _ := elfsym.Parse(data)
		if _, err := f.SectionData(".debug_info"); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("a claim of %d bytes: got %v, want %q", size, err, message)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, flags := range []string{"-Wl,-z,noseparate-code", "-m32 -Wl,-z,noseparate-code"} {
		path := buildLibrary(f, flags)
		f.Add(compressed(f, path, "zlib"))
		f.Add(compressed(f, path, "zstd"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := elfsym.Parse(data)
		if err != nil {
			return
		}
		file.BuildID()
		file.Containing("f")
		_, _ = file.USDTs()
		for _, s := range file.Symbols() {
			_, _ = file.Locate(s)
			file.SymbolAt(s.Addr)
			file.Pointer(s.Addr)
			file.IsCode(s.Addr)
			if len(file.Lookup(s.Name)) == 0 && s.Name != "" {
				t.Errorf("Lookup misses %q", s.Name)
			}
			if got := file.Data(s.Addr, s.Size); uint64(len(got)) > s.Size {
				t.Errorf("Data gave %d bytes for %d", len(got), s.Size)
			}
		}
		for _, s := range file.ELF.Sections {
			_, _ = file.SectionData(s.Name)
			if r, _, err := file.SectionReader(s.Name); err == nil {
				_, _ = io.CopyN(io.Discard, r, 64)
			}
		}
	})
}

// After a few names the answers come from an index, which must agree with a scan.
func TestLookupOfManyNames(t *testing.T) {
	path := buildLibrary(t, "")
	busy := open(t, path)
	for i := range 100 {
		if found := busy.Lookup(fmt.Sprint("absent", i)); len(found) > 0 {
			t.Fatalf("found %+v", found)
		}
	}
	for _, s := range open(t, path).Symbols() {
		if got, want := busy.Lookup(s.Name), open(t, path).Lookup(s.Name); len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: got %+v, want %+v", s.Name, got, want)
		}
	}
}
