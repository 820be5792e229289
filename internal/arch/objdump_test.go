package arch

import (
	"debug/elf"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/testenv"
)

// program is an ELF file's .text and the functions in it.
type program struct {
	text  Code
	funcs map[string]Code
	file  *elf.File
}

func load(t *testing.T, path string) *program {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	section := file.Section(".text")
	data, err := section.Data()
	if err != nil {
		t.Fatal(err)
	}
	p := &program{text: Code{section.Addr, data}, funcs: map[string]Code{}, file: file}
	symbols, _ := file.Symbols()
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 && p.text.contains(s.Value) {
			p.funcs[s.Name] = Code{s.Value, p.text.from(s.Value).Bytes[:s.Size]}
		}
	}
	return p
}

func (p *program) pointer(addr uint64) (uint64, bool) {
	for _, s := range p.file.Sections {
		var b [8]byte
		if s.Type != elf.SHT_PROGBITS || addr-s.Addr >= s.Size {
			continue
		}
		_, err := s.ReadAt(b[:], int64(addr-s.Addr))
		if p.file.Class == elf.ELFCLASS32 {
			clear(b[4:])
		}
		return p.file.ByteOrder.Uint64(b[:]), err == nil
	}
	return 0, false
}

func (p *program) decode(t *testing.T, a *Arch, name string) *Func {
	t.Helper()
	parts := []Code{p.funcs[name]}
	if cold, ok := p.funcs[name+".cold"]; ok {
		parts = append(parts, cold)
	}
	f, err := a.Decode(parts...)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	f.Pointer = p.pointer
	return f
}

func buildGo(t *testing.T, name ir.Arch) string {
	t.Helper()
	dir := testenv.Dir(t, map[string]string{"main.go": goSource})
	testenv.Run(t, dir, "env", "GOARCH="+string(name), "go", "build", "-o", "app", "main.go")
	return dir + "/app"
}

const goSource = `package main

var sink int

//go:noinline
func leaf(n int) int { return n + 1 }

//go:noinline
func medium(n int) int { var a [300]int; a[n] = leaf(n); return a[sink] }

//go:noinline
func huge(n int) int { var a [9000]int; a[n] = leaf(n); return a[sink] }

//go:noinline
func table(n int) int {
	switch n {
	case 0: return sink + 3
	case 1: return sink * 7
	case 2: return sink - 9
	case 3: return sink ^ 5
	case 4: return sink | 64
	case 5: return sink & 77
	case 6: return sink << 3
	case 7: return sink >> 2
	case 8: return -sink
	}
	return 0
}

func main() { println(medium(1), huge(2), table(sink)) }
`

var x86Prefix = regexp.MustCompile(`^((bnd|notrack|repz|data16|rex\.W|addr32|cs|ds) +)+`)

// objdumpFlow classifies an instruction by objdump's text for it.
func objdumpFlow(text string) (flow, bool) {
	op, operands, _ := strings.Cut(strings.ReplaceAll(x86Prefix.ReplaceAllString(text, ""), "\t", " "), " ")
	star := strings.HasPrefix(strings.TrimSpace(operands), "*")
	switch {
	case strings.HasPrefix(op, "ret"):
		return flowReturn, true
	case op == "jmp" && star, op == "br":
		return flowIndirectJump, true
	case op == "call" && star, op == "blr":
		return flowIndirectCall, true
	case op == "jmp", op == "b":
		return flowJump, true
	case op == "call", op == "bl":
		return flowCall, true
	case op[0] == 'j', strings.HasPrefix(op, "b."), strings.HasPrefix(op, "loop"),
		op == "xbegin", op == "cbz", op == "cbnz", op == "tbz", op == "tbnz":
		return flowBranch, true
	}
	return flowNext, false
}

func TestDecodingAgreesWithObjdump(t *testing.T) {
	for _, tt := range []struct {
		name, objdump, path string
		arch                *Arch
	}{
		{"libc", "objdump", "/lib/x86_64-linux-gnu/libc.so.6", amd64},
		{"libm", "objdump", "/lib/x86_64-linux-gnu/libmvec.so.1", amd64},
		{"python", "objdump", "/usr/bin/python3.11d", amd64},
		{"go", "objdump", buildGo(t, ir.AMD64), amd64},
		{"libc32", "objdump", "/usr/lib32/libc.so.6", i386},
		{"libc arm64", "aarch64-linux-gnu-objdump", "/usr/aarch64-linux-gnu/lib/libc.so.6", arm64},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			text, checked := load(t, tt.path).text, 0
			args := []string{"-d", "-z", "-w", "-j", ".text", tt.path}
			for line := range strings.Lines(testenv.Run(t, "", tt.objdump, args...)) {
				fields := strings.SplitN(strings.TrimSpace(line), "\t", 3)
				addr, err := strconv.ParseUint(strings.TrimSuffix(fields[0], ":"), 16, 64)
				// objdump joins fwait to the next instruction, and the processor does not.
				if err != nil || len(fields) < 3 || strings.HasPrefix(fields[1], "9b ") {
					continue
				}
				checked++
				size := len(strings.ReplaceAll(fields[1], " ", "")) / 2
				in, ok := tt.arch.set.decode(text.from(addr).Bytes, addr)
				want, transfers := objdumpFlow(fields[2])
				switch {
				case !ok || len(in.bytes) != size:
					t.Fatalf("decoded %d bytes (%v) of %s", len(in.bytes), ok, line)
				case in.flow != want && (transfers || in.flow != flowTrap):
					t.Fatalf("flow %d, want %d, for %s", in.flow, want, line)
				case in.flow.isDirect() && !strings.Contains(fields[2], strconv.FormatUint(in.target, 16)):
					t.Fatalf("target %#x for %s", in.target, line)
				}
			}
			if checked < 20000 {
				t.Fatalf("only %d instructions compared", checked)
			}
		})
	}
}
