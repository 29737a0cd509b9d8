// Package subprocess runs a benchmarked program, and distinguishes its failure from an interruption.
package subprocess

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Command writes its output to files, so that neither a large output nor a surviving child process
// blocks the caller.
type Command struct {
	Program string
	Args    []string
	Stdin   []byte
	// OutputDir receives the files "stdout" and "stderr".
	OutputDir string
}

// StdoutPath is the file that has the standard output after Run.
func (c Command) StdoutPath() string { return filepath.Join(c.OutputDir, "stdout") }

// signalGracePeriod is the time for a signal that was sent to several processes to reach this one too.
const signalGracePeriod = 200 * time.Millisecond

// Run returns a failure if the program itself failed. It returns err if the run was interrupted or
// the disk is full, after which it should be repeated.
func (c Command) Run(ctx context.Context) (failure, err error) {
	stdout, err := os.Create(c.StdoutPath())
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(c.OutputDir, "stderr"))
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	command := exec.CommandContext(ctx, c.Program, c.Args...)
	command.Stdin = bytes.NewReader(c.Stdin)
	command.Stdout, command.Stderr = stdout, stderr
	command.SysProcAttr = newProcessGroupAttr()
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	runtime.LockOSThread() // Pdeathsig is sent when the parent thread exits
	err = command.Run()
	runtime.UnlockOSThread()

	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	exitErr, hasExited := errors.AsType[*exec.ExitError](err)
	if !hasExited {
		return nil, err
	}
	switch exitErr.Sys().(syscall.WaitStatus).Signal() {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP:
		return nil, fmt.Errorf("%s was stopped (%w)", filepath.Base(c.Program), exitErr)
	case syscall.SIGKILL:
		time.Sleep(signalGracePeriod)
		return errors.New("killed by SIGKILL, most likely out of memory"), ctx.Err()
	}
	message := strings.TrimPrefix(ReadLogExcerpt(stderr.Name()), "decodelab: ")
	switch {
	case strings.Contains(message, syscall.ENOSPC.Error()):
		return nil, errors.New(message)
	case message == "":
		return exitErr, nil
	}
	return errors.New(message), nil
}

// ReadLogExcerpt returns the start and the end of a log, on one line: a Go panic prints its cause
// first, and most programs print it last.
func ReadLogExcerpt(path string) string {
	const bytesPerEnd = 300
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 2*bytesPerEnd+1)) // a partial read is still useful
	if _, err := file.Seek(-bytesPerEnd, io.SeekEnd); err == nil && len(text) > 2*bytesPerEnd {
		tail, _ := io.ReadAll(io.LimitReader(file, bytesPerEnd))
		// Truncate between words, since a partial path or secret could not be redacted.
		head := text[:bytes.LastIndexAny(text[:bytesPerEnd], " \n")+1]
		text = fmt.Appendf(nil, "%s … %s", head, tail[bytes.IndexAny(tail, " \n")+1:])
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(text), "")), " ")
}
