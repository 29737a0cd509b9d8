// Package scratch manages a kernel's temporary directory, and cleans up its files and processes.
package scratch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// EnvironmentVariable names the directory in the worker's environment. Child processes inherit it, so
// they can be found even if they leave their process group.
const EnvironmentVariable = "DECODELAB_SCRATCH"

const (
	pattern = "decodelab-kernel-*"
	// ownerMarker is created once the directory is locked, so that a new directory is not taken for an orphan.
	ownerMarker = "claimed"
)

// Directory is locked while its kernel is running.
type Directory struct {
	Path     string
	lockFile *os.File
}

// New creates a directory, and removes those that killed kernels left behind.
func New() (*Directory, error) {
	existing, _ := filepath.Glob(filepath.Join(os.TempDir(), pattern))
	for _, path := range existing {
		var owner unix.Stat_t
		if unix.Lstat(filepath.Join(path, ownerMarker), &owner) != nil || int(owner.Uid) != os.Getuid() {
			continue
		}
		if orphan, err := lockFile(path); err == nil {
			_ = orphan.Close() // the next kernel will try again
		}
	}
	path, err := os.MkdirTemp("", pattern)
	if err != nil {
		return nil, err
	}
	directory, err := lockFile(path)
	if err != nil {
		return nil, err
	}
	return directory, os.WriteFile(filepath.Join(path, ownerMarker), nil, 0o600)
}

func lockFile(path string) (*Directory, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Directory{path, file}, nil
}

// Close kills the directory's processes, and removes it.
func (f *Directory) Close() error {
	KillProcesses(f.Path)
	return errors.Join(os.RemoveAll(f.Path), f.lockFile.Close())
}

// KillProcesses kills every other process whose EnvironmentVariable is path.
func KillProcesses(path string) {
	const rounds = 3 // a process may fork during a round
	for round, found := 0, true; found && round < rounds; round++ {
		found = false
		ids, _ := process.Pids()
		for _, id := range ids {
			environment, _ := (&process.Process{Pid: id}).Environ() // fails for other users' processes
			if int(id) != os.Getpid() && slices.Contains(environment, EnvironmentVariable+"="+path) {
				found = unix.Kill(int(id), unix.SIGKILL) == nil || found
			}
		}
	}
}
