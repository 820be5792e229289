package survey

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/arch"
	"github.com/goprobe/goprobe/internal/ir"
)

// release returns the running kernel's.
var release = func() string {
	var name unix.Utsname
	_ = unix.Uname(&name) // it fails only for a bad pointer
	return unix.ByteSliceToString(name.Release[:])
}

// SeccompSeesUretprobes reports whether an x86-64 uretprobe returns through a
// system call that seccomp filters judge. The call came in Linux 6.11, and its
// exemption in 6.12.14, 6.13.3 and 6.14. Trying it would kill the one who tries.
func SeccompSeesUretprobes() bool {
	var major, minor, patch int
	_, _ = fmt.Sscanf(release(), "%d.%d.%d", &major, &minor, &patch) // the patch may be missing
	return major == 6 && (minor == 11 || minor == 12 && patch < 14 || minor == 13 && patch < 3)
}

func (s *Survey) checkSeccomp(f *file) error {
	sites := f.where(func(at site) bool { return at.Uretprobe })
	if len(sites) == 0 || f.Arch != ir.AMD64 || !SeccompSeesUretprobes() {
		return nil
	}
	cause := fmt.Sprintf("on Linux %s the uretprobe of %s makes a system call, which a seccomp filter may answer by killing", release(), events(sites))
	filtered := slices.DeleteFunc(s.mayRun(f), func(p *process) bool { return p.status("Seccomp") <= "0" })
	if len(filtered) > 0 {
		return fmt.Errorf("%s, and there is one in %s\nprobe the return instructions instead, with --returns instructions", cause, pids(filtered))
	}
	s.warnf("%s; for a program that installs one, use --returns instructions", cause)
	return nil
}

// mayRun returns the exposed processes that run f, and a command that is yet to load it.
func (s *Survey) mayRun(f *file) []*process {
	found := f.running(s.exposed, nil)
	if s.scope.Launched && s.held(f) == nil {
		found = append(found, s.traced...)
	}
	return found
}

// checkShadowStack keeps probes off calls. The kernel pushes the return address
// to the ordinary stack alone, or to the shadow stack that of its copy, and the
// processor then refuses the return.
func (s *Survey) checkShadowStack(f *file) error {
	isCall := func(addr uint64) bool {
		return arch.For(f.Arch).IsCall(arch.Code{Addr: addr, Bytes: f.elf.Data(addr, arch.Reach)})
	}
	sites := f.where(func(at site) bool { return f.Arch == ir.AMD64 && slices.ContainsFunc(at.addresses(), isCall) })
	if len(sites) == 0 {
		return nil
	}
	guarded := slices.DeleteFunc(s.mayRun(f), func(p *process) bool {
		// The loader has yet to give a command its own.
		asked := s.scope.Launched && p.PID == s.scope.PID && f.elf.AllowsShadowStack() && asksForShadowStack(os.Getenv("GLIBC_TUNABLES"))
		return !asked && !strings.Contains(p.status("x86_Thread_features"), "shstk")
	})
	if len(guarded) == 0 {
		return nil
	}
	return fmt.Errorf("%s is on a call instruction, where a probe would kill %s by its shadow stack\nprobe another line or instruction, or the function that is called",
		events(sites), pids(guarded))
}

func asksForShadowStack(tunables string) bool {
	return strings.Contains(strings.ReplaceAll(tunables, "-SHSTK", ""), "SHSTK") || strings.Contains(tunables, "x86_shstk=on")
}
