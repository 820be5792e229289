package unwind

import (
	"encoding/binary"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/internal/testenv"
)

const source = `
__attribute__((noipa)) int leaf(void) { asm("int3; nop"); return 0; }
int main(void) { return leaf() + leaf() + leaf(); }
`

// startStopped runs the fixture under ptrace. Each call of the result runs it to
// its next trap and samples it there.
func startStopped(t *testing.T) (next func() Sample) {
	t.Helper()
	runtime.LockOSThread()
	cmd := exec.Command(testenv.Build(t, "gcc -O2 -g", "a.c", source))
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	pid := cmd.Process.Pid
	wait := func() {
		_, err := syscall.Wait4(pid, nil, 0, nil)
		check(err)
	}
	wait()
	return func() Sample {
		check(syscall.PtraceCont(pid, 0))
		wait()
		var regs syscall.PtraceRegs // it starts as pt_regs does
		check(syscall.PtraceGetRegs(pid, &regs))
		raw, err := binary.Append(nil, binary.NativeEndian, regs)
		check(err)
		stack := make([]byte, 4096)
		n, _ := syscall.PtracePeekData(pid, uintptr(regs.Rsp), stack)
		return Sample{Arch: ir.AMD64, PID: pid, Time: monotonic.Now(), Regs: raw, Stack: stack[:n]}
	}
}

func isWhole(stack ir.Stack) bool {
	var names []string
	for _, f := range stack.Frames {
		names = append(names, f.Func)
	}
	text := strings.Join(names, " ")
	return stack.Cut == "" && strings.HasPrefix(text, "leaf main ") && strings.HasSuffix(text, " _start")
}

func TestOnlySamplesInAGapOfTheRecordsAreCut(t *testing.T) {
	u, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = u.Close() }()
	next := startStopped(t)
	before := next()
	if stack := u.Unwind(before); !isWhole(stack) {
		t.Fatalf("at first: %+v", stack)
	}
	if n := testing.AllocsPerRun(100, func() { u.Unwind(before) }); n > 0 {
		t.Errorf("a repeated stack costs %v allocations", n)
	}

	during := next()
	u.tracker.mu.Lock()
	u.tracker.restart(before.Time)
	u.tracker.mu.Unlock()
	if stack := u.Unwind(during); stack.Cut == "" || stack.Frames[0].Func != "" {
		t.Errorf("in the gap: %+v", stack)
	}
	if stack := u.Unwind(before); !isWhole(stack) {
		t.Errorf("before the gap: %+v", stack)
	}
	if stack := u.Unwind(next()); !isWhole(stack) {
		t.Errorf("after the gap: %+v", stack)
	}
}
