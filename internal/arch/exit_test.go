package arch

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/testenv"
)

const exitSource = `
#include <alloca.h>
#include <stdlib.h>
#define F __attribute__((noinline))
#define HIDDEN __attribute__((visibility("hidden")))
volatile int v;
F HIDDEN int other(int n) { return v + n; }
F HIDDEN int fill(char *p) { return *(volatile char *)p = v; }
HIDDEN int (*hook)(int), (*hooks[8])(int);
F int direct(int n) { return other(n + 1); }
F int framed(int n) { return other(other(n) + n); }
F int pointer(int (*f)(int), int n) { return f(other(n)); }
F int slot(int n) { return hook(n); }
F int indexed(long n) { return hooks[n](1); }
#define CASES(x) switch (n) { case 0: v += x; break; case 1: v *= 7; break; case 2: v -= 9; break; \
	case 3: v ^= 5; break; case 4: v |= 64; break; case 5: v &= 77; break; case 6: v <<= 3; break; case 7: v >>= 2; }
F int leaf_switch(int n) { CASES(3) return v; }
F int framed_switch(int n) { other(n); CASES(other(n)) return v; }
F int switch_then_pointer(int n, int (*f)(int)) { other(n); CASES(other(n)) return f(n); }
F int computed(unsigned char *op) {
	static void *labels[] = {&&add, &&end};
	goto *labels[*op++];
add:	rand(); goto *labels[*op++];
end:	return v;
}
F int dynamic(int n) { return fill(alloca(n)) + 1; }
F int dies(int n) { if (other(n)) abort(); return v; }
int main(void) { return 0; }
`

func exitKinds(f *Func) string {
	var kinds []string
	for _, exit := range f.Exits() {
		kind := [...]string{"return", "tail", "indirect", "self"}[exit.Kind]
		if exit.Conditional {
			kind += "?"
		}
		if exit.InFrame {
			kind = "split"
		}
		kinds = append(kinds, kind)
	}
	slices.Sort(kinds)
	return strings.Join(slices.Compact(kinds), " ")
}

func TestExitsOfCompiledC(t *testing.T) {
	want := map[string]string{
		"direct": "tail", "framed": "tail", "pointer": "indirect", "slot": "indirect", "indexed": "indirect",
		"leaf_switch": "return", "framed_switch": "return", "switch_then_pointer": "indirect",
		"computed": "return", "dynamic": "return", "dies": "return",
	}
	for compiler, a := range map[string]*Arch{
		"gcc -O2": amd64, "gcc -O2 -fno-pie -no-pie": amd64, "clang -O2": amd64,
		"gcc -O2 -fcf-protection -fno-omit-frame-pointer":                         amd64,
		"gcc -O2 -m32 -fno-pie -no-pie":                                           i386,
		"aarch64-linux-gnu-gcc -O2":                                               arm64,
		"aarch64-linux-gnu-gcc -O2 -march=armv8.3-a -mbranch-protection=standard": arm64,
	} {
		t.Run(compiler, func(t *testing.T) {
			p := load(t, testenv.Build(t, compiler, "a.c", exitSource))
			for name, kinds := range want {
				if got := exitKinds(p.decode(t, a, name)); got != kinds {
					t.Errorf("%s: exits are %q, want %q", name, got, kinds)
				}
			}
		})
	}
}

// assemble builds amd64 functions from their bodies, by name, in the given order.
func assemble(t *testing.T, namesAndBodies ...string) *program {
	t.Helper()
	var source strings.Builder
	for pair := range slices.Chunk(namesAndBodies, 2) {
		fmt.Fprintf(&source, ".type %[1]s,@function\n%[1]s: %[2]s\n.size %[1]s,.-%[1]s\n", pair[0], pair[1])
	}
	return load(t, testenv.Build(t, "gcc -nostdlib -static -Wl,-e0", "a.s", source.String()))
}

func TestExitsOfAssembly(t *testing.T) {
	p := assemble(t,
		"conditional", "test %edi,%edi; jne self; ret",
		"self", "dec %edi; jne self; ret",
		"split", "push %rbx; test %edi,%edi; jne self; pop %rbx; ret",
		"skips_lock", "je 1f; lock; 1: cmpxchg %esi,(%rdi); ret",
		"data", "jmp 1f; .byte 0xb8; 1: nop; nop; nop; nop; ret",
		"invalid", "nop; .byte 0x06; ret")
	for name, want := range map[string]string{
		"conditional": "return tail?", "self": "return self?", "split": "return split", "skips_lock": "return",
	} {
		if got := exitKinds(p.decode(t, amd64, name)); got != want {
			t.Errorf("%s: exits are %q, want %q", name, got, want)
		}
	}
	for _, name := range []string{"data", "invalid"} {
		if _, err := amd64.Decode(p.funcs[name]); err == nil {
			t.Errorf("%s was decoded", name)
		}
	}
}

// The linker's symbols say which functions call morestack, which GoEntry is not told.
func TestGoStackCheck(t *testing.T) {
	for _, name := range []ir.Arch{ir.AMD64, ir.I386, ir.ARM64} {
		t.Run(string(name), func(t *testing.T) {
			a, p, checks := For(name), load(t, buildGo(t, name)), 0
			morestack := map[uint64]bool{}
			for name, code := range p.funcs {
				morestack[code.Addr] = morestack[code.Addr] || strings.HasPrefix(name, "runtime.morestack")
			}
			for name, code := range p.funcs {
				if strings.HasPrefix(name, "go:") {
					continue // the linker's markers
				}
				f := p.decode(t, a, name)
				grows := slices.ContainsFunc(f.Branches(), func(b Branch) bool { return b.Call && morestack[b.Target] })
				entry := a.GoEntry(code)
				if grows != (entry != code.Addr) {
					t.Errorf("%s: entry is at +%#x, and calling morestack is %v", name, entry-code.Addr, grows)
				}
				if i, _ := f.index(entry); grows && (f.depths()[i].bytes != 0 || strings.Contains(exitKinds(f), "self")) {
					t.Errorf("%s: depth %v at the entry, exits %q", name, f.depths()[i], exitKinds(f))
				}
				if grows {
					checks++
				}
			}
			for _, name := range []string{"main.leaf", "main.medium", "main.huge", "main.table"} {
				if got := exitKinds(p.decode(t, a, name)); got != "return" {
					t.Errorf("%s: exits are %q", name, got)
				}
			}
			if checks < 500 {
				t.Errorf("only %d stack checks", checks)
			}
		})
	}
}
