package worker

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// runCommand runs in the worker rather than the kernel, so that the command inherits the directory and
// the environment that cells have set, and its output stays in order with theirs.
func (w *worker) runCommand(ctx context.Context, job wire.Job) wire.Outcome {
	command := exec.CommandContext(ctx, job.Args[0], job.Args[1:]...)
	command.Dir = job.Dir
	command.Env = append(command.Environ(), job.Env...)
	command.Stdin, command.Stdout, command.Stderr = w.input.reader, w.stdout, w.stderr
	if job.Stdin != nil {
		command.Stdin = strings.NewReader(*job.Stdin)
	}
	// As in a terminal, an interrupt goes to the command's whole process group.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.WaitDelay = interruptTimeout
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGINT) }

	start := time.Now()
	err := command.Run()
	outcome := wire.Outcome{Elapsed: time.Since(start)}
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		if command.Process != nil {
			_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // processes that ignored SIGINT
		}
		outcome.Failure = &wire.Failure{Name: "Interrupted", Message: "the command was stopped"}
	case exited:
		outcome.Failure = &wire.Failure{Name: wire.ExitFailure, Message: err.Error()}
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		outcome.Failure = &wire.Failure{Name: "Error", Message: err.Error()}
	}
	return outcome
}
