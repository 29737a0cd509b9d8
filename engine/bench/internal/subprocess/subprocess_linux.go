package subprocess

import "syscall"

// newProcessGroupAttr also kills the subprocess when its parent dies, since it would disturb a resumed experiment.
func newProcessGroupAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
