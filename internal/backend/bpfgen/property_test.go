package bpfgen_test

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/hit"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/ir/eval"
	"github.com/goprobe/goprobe/internal/output/render"
	"github.com/goprobe/goprobe/internal/testenv"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

const maxString = 24

// The fixture maps the heap afresh for each call, so its pages are untouched.
const fixture = `#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
__attribute__((noipa)) void probed(long a, long b, long c) {}
int main(int argc, char **argv) {
	long args[3];
	while (read(0, args, sizeof args) == sizeof args) {
		int fd = open(argv[1], O_RDONLY);
		if (mmap((void *)0x20000000, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED)
			return 1;
		probed(args[0], args[1], args[2]);
		if (close(fd) || write(1, "\n", 1) != 1)
			return 1;
	}
}`

// subject is the running fixture.
type subject struct {
	file  *os.File
	place ir.Place
	heap  string
	pid   int
	in    io.Writer
	out   *bufio.Reader
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startSubject(t *testing.T) *subject {
	path := testenv.Build(t, "gcc -O2 -fPIE -pie", "app.c", fixture)
	s := &subject{file: must(os.Open(path)), heap: filepath.Join(t.TempDir(), "heap")}
	t.Cleanup(func() { s.file.Close() })
	object := must(elf.NewFile(s.file))
	symbols, text := must(object.Symbols()), object.Section(".text")
	addr := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "probed" })].Value
	s.place = ir.Place{Addr: addr, Offset: addr - text.Addr + text.Offset}
	cmd := exec.Command(path, s.heap)
	in := must(cmd.StdinPipe())
	s.in, s.out = in, bufio.NewReader(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	})
	s.pid = cmd.Process.Pid
	return s
}

var host = ir.Arch(runtime.GOARCH)

func argument(n int) *ir.Expr { return ir.Reg(arch.For(host).C.Args[n]) }

// trace attaches a probe for each list of arguments.
func (s *subject) trace(t *testing.T, args [][]ir.Arg, filters [][]*ir.Expr) (*stream.Stream, *stream.Reader) {
	o := stream.Options{MaxString: maxString, Process: true, Filters: filters}
	for i := range args {
		p := ir.Probe{Group: "g", Event: fmt.Sprint("e", i), Binary: ir.Binary{Arch: host}, Sites: []ir.Site{{Place: s.place, Args: args[i]}}}
		o.Sources = append(o.Sources, stream.Source{Probe: p, File: s.file})
	}
	loaded, err := stream.Load(must(stream.Prepare(o)))
	if err == nil {
		t.Cleanup(loaded.Close)
		err = loaded.Attach(s.pid)
	}
	if err != nil {
		t.Fatalf("%+v", err)
	}
	loaded.Start()
	reader := must(loaded.NewReader(4 << 20))
	t.Cleanup(reader.Close)
	return loaded, reader
}

// call has the fixture make one call, and returns what it printed by event.
func (s *subject) call(t *testing.T, reader *stream.Reader, heap []byte, args [3]uint64) map[string]string {
	if err := os.WriteFile(s.heap, heap, 0o600); err != nil {
		t.Fatal(err)
	}
	must(s.in.Write(must(binary.Append(nil, binary.NativeEndian, args))))
	must(s.out.ReadByte())
	time.Sleep(time.Millisecond) // a reader takes only what is older than its clock
	got := map[string]string{}
	if err := reader.Drain(func(h *hit.Hit) bool { got[h.Layout.Event] = show(h); return true }); err != nil {
		t.Fatal(err)
	}
	return got
}

// show prints a hit's values, with their causes and cuts.
func show(h *hit.Hit) string {
	var out bytes.Buffer
	p := render.NewPrinter(&out, render.Options{})
	_, _ = p.Print(h, nil), p.Flush() // a buffer takes all
	_, values, _ := strings.Cut(out.String(), h.Layout.Event)
	return strings.TrimSpace(values)
}

type memory []byte

func (m memory) ReadAt(p []byte, addr int64) (int, error) {
	return bytes.NewReader(m).ReadAt(p, addr-heapAt)
}

// Real BPF and the interpreter must give the same hits for any values and filters.
func TestKernelAgreesWithInterpreter(t *testing.T) {
	rounds, probes := uint64(8), 30
	if testenv.InVM() {
		rounds, probes = 1, 8
	}
	s := startSubject(t)
	for seed := range rounds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), leaves: []*ir.Expr{argument(0), argument(1), argument(2)}}
			g.recursiveTypes(3)
			args, filters := make([][]ir.Arg, probes), make([][]*ir.Expr, probes)
			for i := range args {
				g.made = nil
				for _, f := range g.fields(3, 3) {
					args[i] = append(args[i], ir.Arg{Name: f.Name, Value: f.Value})
				}
				filters[i] = []*ir.Expr{pick(g, ir.Truth(true), g.filter(args[i], g.IntN(3)))}
			}
			loaded, reader := s.trace(t, args, filters)
			hits, doubts := 0, uint64(0)
			for range 25 {
				heap, words := g.heap(), [3]uint64{g.word(), g.word(), g.word()}
				thread := &eval.Thread{Memory: memory(heap), Leaves: map[string]uint64{}}
				for i, word := range words {
					thread.Leaves[argument(i).Reg] = word
				}
				got := s.call(t, reader, heap, words)
				for i := range loaded.Layouts {
					read := eval.Read(&loaded.Layouts[i], thread, nil)
					passes, doubt := read.Test(filters[i][0])
					line, printed := got[loaded.Layouts[i].Event]
					if want := show(read.Hit()); printed != passes || printed && line != want {
						t.Fatalf("probe %d, where %s: the kernel printed (%v)\n%s\nand the interpreter (%v)\n%s", i, filters[i][0], printed, line, passes, want)
					}
					doubts += uint64(ir.Truth(doubt).N)
				}
				hits += len(got)
			}
			if n := loaded.Unreadable(); n != doubts || hits < 5*probes {
				t.Errorf("%d hits, and %d with an unreadable value in the filter, where the interpreter has %d", hits, n, doubts)
			}
		})
	}
}

// A type that leads to itself passes the verifier, and ends at nil, at a cycle,
// at a wild pointer and at its depth.
func TestKernelFollowsARecursiveType(t *testing.T) {
	node := &ir.Type{}
	ref := func(addr *ir.Expr) ir.Value { return ir.Value{Kind: ir.Ref, X: addr, Type: node, Bound: 3} }
	node.Value = ir.Value{Kind: ir.Struct, Fields: []ir.Field{
		{Name: "n", Value: ir.Value{Kind: ir.Signed, Size: 8, X: ir.Load(ir.Var(0), 8)}},
		{Name: "next", Value: ref(ir.Load(ir.Offset(ir.Var(0), 8), 8))},
	}}
	s := startSubject(t)
	_, reader := s.trace(t, [][]ir.Arg{{{Name: "list", Value: ref(argument(0))}}}, nil)
	for want, words := range map[string][]uint64{
		"list={n=1 next={n=2 next=null}}":                  {1, heapAt + 16, 2, 0},
		"list={n=1 next={n=2 next=0x20000000}}":            {1, heapAt + 16, 2, heapAt},
		"list={n=1 next=<fault>}":                          {1, 8},
		"list={n=1 next={n=2 next={n=3 next=0x20000030}}}": {1, heapAt + 16, 2, heapAt + 32, 3, heapAt + 48, 4, 0},
	} {
		if got := s.call(t, reader, must(binary.Append(nil, binary.NativeEndian, words)), [3]uint64{heapAt})["g:e0"]; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
