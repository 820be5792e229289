package locate

import (
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// copyUpWarning warns of a file on overlayfs that changed after the process
// started. A change copies the file to the upper layer, where the kernel then
// puts new probes, while a process that had mapped it runs the lower one. Both
// show one inode number, so the time is the only sign.
func (p *process) copyUpWarning(file *os.File, name string) string {
	var filesystem unix.Statfs_t
	var st unix.Stat_t
	if unix.Fstatfs(int(file.Fd()), &filesystem) != nil || filesystem.Type != unix.OVERLAYFS_SUPER_MAGIC ||
		unix.Fstat(int(file.Fd()), &st) != nil || st.Nlink == 0 {
		return ""
	}
	if started, ok := p.started(); !ok || !time.Unix(st.Ctim.Unix()).After(started) {
		return ""
	}
	return fmt.Sprintf("%s is on overlayfs and changed after process %d started: if it was mapped before that, "+
		"probes will not fire until the process restarts", name, p.pid)
}

// started returns a time just after the process began.
func (p *process) started() (time.Time, bool) {
	const tick = 10 * time.Millisecond // USER_HZ
	proc, err := procfs.NewProc(p.pid)
	var up unix.Timespec
	if err != nil || unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) != nil {
		return time.Time{}, false
	}
	stat, err := proc.Stat()
	return time.Now().Add(time.Duration(stat.Starttime+1)*tick - time.Duration(up.Nano())), err == nil
}
