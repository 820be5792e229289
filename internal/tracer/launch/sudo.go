package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// runAsInvoker makes the command run as the user who called sudo, if one did.
func runAsInvoker(cmd *exec.Cmd) error {
	name := os.Getenv("SUDO_UID")
	// After 'sudo -u', there is no root to give up.
	if name == "" || name == "0" || os.Getuid() != 0 {
		return nil
	}
	uid, uidErr := strconv.ParseUint(name, 10, 32)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 32)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return fmt.Errorf("SUDO_UID and SUDO_GID do not name a user: %w\n--as-root runs the command as root", err)
	}
	credential := &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	cmd.SysProcAttr.Credential = credential
	// A user that the local files do not list keeps just the one group.
	if invoker, err := user.LookupId(name); err == nil {
		cmd.Env = append(os.Environ(), "HOME="+invoker.HomeDir, "USER="+invoker.Username, "LOGNAME="+invoker.Username)
		groups, _ := invoker.GroupIds()
		for _, group := range groups {
			if id, err := strconv.ParseUint(group, 10, 32); err == nil {
				credential.Groups = append(credential.Groups, uint32(id))
			}
		}
	}
	return nil
}
