package survey

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goprobe/goprobe/elfsym"
	"github.com/goprobe/goprobe/internal/ir"
	"github.com/goprobe/goprobe/internal/testenv"
)

// No kernel at hand has these faults, so the tests give the survey the release
// and the environment that would show them.

const filtered = `
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
__asm__(".globl caller, plain; caller: call plain; plain: ret");
int main(int argc, char **argv) {
	struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow});
	puts("ready");
	fflush(stdout);
	getchar();
}`

// surveyOf starts the program, and returns a check of one site in it.
func surveyOf(t *testing.T) func(symbol string, uretprobe, launched bool) error {
	dir := testenv.Dir(t, map[string]string{"app.c": filtered})
	testenv.Run(t, dir, "x86_64-linux-gnu-gcc", "-Wl,-z,shstk", "-o", "app", "app.c")
	path := filepath.Join(dir, "app")
	cmd := exec.Command(path)
	app := testenv.Start(t, cmd, path)
	testenv.Await(t, app, app.Stdout, "ready", 1)
	return func(symbol string, uretprobe, launched bool) error {
		handle, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer handle.Close()
		info, _ := handle.Stat()
		contents, err := elfsym.NewFile(handle)
		if err != nil {
			t.Fatal(err)
		}
		defer contents.Close()
		s := New(func(string) {})
		defer s.Close()
		err = s.Add(handle, &ir.Probe{
			Binary: ir.Binary{Path: path, Arch: ir.AMD64, Identity: ir.IdentityOf(info)},
			Sites:  []ir.Site{{Place: ir.Place{Addr: contents.Lookup(symbol)[0].Addr}, Uretprobe: uretprobe}},
		})
		if err != nil {
			t.Fatal(err)
		}
		return s.Check(Scope{PID: cmd.Process.Pid, Launched: launched})
	}
}

func TestSeccompFilterRulesOutAUretprobe(t *testing.T) {
	check := surveyOf(t)
	defer func(real func() string) { release = real }(release)
	for name, harms := range map[string]bool{
		"6.10.14": false, "6.11.0-29-generic": true, "6.12.13": true, "6.12.14+bpo-amd64": false,
		"6.13.2-arch1": true, "6.13.3": false, "6.14": false, "7.11.0": false,
	} {
		release = func() string { return name }
		if err := check("plain", true, false); (err != nil) != harms || harms && !strings.Contains(err.Error(), "seccomp") {
			t.Errorf("a uretprobe on Linux %s: %v", name, err)
		}
		if err := check("plain", false, false); err != nil {
			t.Errorf("a plain probe on Linux %s: %v", name, err)
		}
	}
}

func TestShadowStackRulesOutACall(t *testing.T) {
	check := surveyOf(t)
	for tunables, harms := range map[string]bool{"": false, "glibc.cpu.hwcaps=SHSTK": true, "glibc.cpu.hwcaps=-SHSTK": false} {
		t.Setenv("GLIBC_TUNABLES", tunables)
		if err := check("caller", false, true); (err != nil) != harms || harms && !strings.Contains(err.Error(), "shadow stack") {
			t.Errorf("a call with %q: %v", tunables, err)
		}
		if err := check("plain", false, true); err != nil {
			t.Errorf("a ret with %q: %v", tunables, err)
		}
	}
}
