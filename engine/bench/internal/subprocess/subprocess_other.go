//go:build !linux

package subprocess

import "syscall"

func newProcessGroupAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
