package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// guest is a series of Debian's kernels on one architecture.
type guest struct{ series, arch string }

func (g guest) String() string { return g.series + "-" + g.arch }

// path names a file in the guest's cache.
func (g guest) path(name string) string { return filepath.Join(".cache", "guest", g.String(), name) }

// test boots the guest, runs the tests in it and returns its console's text.
func (g guest) test(ctx context.Context, o options) ([]byte, error) {
	if _, err := os.Stat(g.path("root.cpio")); err != nil {
		if err := run(exec.Command("scripts/guest-image.sh", g.arch, g.series, g.path(""))); err != nil {
			return nil, err
		}
	}
	work, err := os.MkdirTemp("", "guest")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	host := toolHost{arch: g.arch, mirror: filepath.Join(work, "tmp")}
	initrd, err := g.pack(work, host.mirror, o)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	err = g.boot(ctx, initrd, host)
	console, readErr := os.ReadFile(g.path("console.log"))
	if err = errors.Join(ctx.Err(), err, readErr); err == nil && !bytes.Contains(console, []byte("\nguest status: 0\n")) {
		err = errors.New("tests failed")
	}
	return console, err
}

// boot runs QEMU until the guest powers off, and serves its tools meanwhile.
func (g guest) boot(ctx context.Context, initrd string, host toolHost) error {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "host"), os.NewFile(uintptr(fds[1]), "guest")
	defer ours.Close()
	defer theirs.Close()
	go host.serve(ours)

	program, machine, cpu, console := "qemu-system-x86_64", "q35", "Nehalem", "ttyS0"
	if g.arch == "arm64" {
		program, machine, cpu, console = "qemu-system-aarch64", "virt", "cortex-a72", "ttyAMA0"
	}
	qemu := exec.CommandContext(ctx, program,
		"-machine", machine, "-cpu", cpu, "-smp", "2", "-m", "2G",
		// With a thread per CPU, QEMU can run stale code after the kernel patches
		// an instruction, which is what probes do.
		"-accel", "tcg,thread=single",
		"-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", g.path("vmlinuz"), "-initrd", initrd,
		// Without tsc=reliable, the scheduler clock stands still while the host is busy.
		"-append", "console="+console+" quiet loglevel=3 panic=-1 mitigations=off no_timer_check tsc=reliable cryptomgr.notests",
		"-serial", "file:"+g.path("console.log"),
		"-chardev", "socket,id=tools,fd=3", "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=tools,nr=1")
	qemu.ExtraFiles = []*os.File{theirs}
	return run(qemu)
}

// run runs a command that is silent unless it fails.
func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, out)
	}
	return nil
}
