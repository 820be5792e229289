package launch

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// RunTo lets a held x86 command run until it reaches one of some addresses, and
// holds it there again. It returns which.
func (c *Command) RunTo(addrs ...uint64) (reached uint64, err error) {
	done := make(chan struct{})
	c.errands <- func() {
		defer close(done)
		reached, err = c.runTo(addrs)
	}
	<-done
	return reached, err
}

func (c *Command) runTo(addrs []uint64) (uint64, error) {
	const (
		int3 = 0xcc
		ipAt = 16 * 8 // in struct user
	)
	pid := c.PID()
	// It may be held at one of them.
	if err := c.resume(unix.PTRACE_SINGLESTEP); err != nil {
		return 0, err
	}
	var err error
	swap := func(addr uint64, with byte) byte {
		var was [1]byte
		_, unread := unix.PtracePeekText(pid, uintptr(addr), was[:])
		_, unwritten := unix.PtracePokeText(pid, uintptr(addr), []byte{with})
		err = errors.Join(err, unread, unwritten)
		return was[0]
	}
	saved := map[uint64]byte{}
	for _, addr := range addrs {
		saved[addr] = swap(addr, int3)
	}
	if err == nil {
		err = c.resume(unix.PTRACE_CONT)
	}
	if err != nil {
		return 0, err // a command that is never released is killed
	}
	for addr, was := range saved {
		swap(addr, was)
	}
	var ip uint64
	word := unsafe.Slice((*byte)(unsafe.Pointer(&ip)), 8)
	_, unread := unix.PtracePeekUser(pid, ipAt, word)
	ip--
	if _, ours := saved[ip]; !ours {
		return 0, fmt.Errorf("%s met a breakpoint of its own as it was loaded", c.cmd.Args[0])
	}
	_, unwritten := unix.PtracePokeUser(pid, ipAt, word)
	return ip, errors.Join(err, unread, unwritten)
}

// resume runs the command until its next SIGTRAP, and passes other signals on.
func (c *Command) resume(request uintptr) error {
	const trapped = 4 // CLD_TRAPPED
	for signal := unix.Signal(0); signal != unix.SIGTRAP; {
		var info unix.Siginfo
		_, _, _ = unix.Syscall6(unix.SYS_PTRACE, request, uintptr(c.PID()), 0, uintptr(signal), 0, 0) // it fails only for the dead
		err := error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			err = unix.Waitid(unix.P_PID, c.PID(), &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
		}
		if err != nil || info.Code != trapped {
			return StartError{fmt.Errorf("cannot run %s: it ended as it was loaded", c.cmd.Args[0]), statusNotFound}
		}
		info.Signo = 0 // a group stop has none
		_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(c.PID()), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
		signal = unix.Signal(info.Signo)
	}
	return nil
}
