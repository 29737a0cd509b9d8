package analysis

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/decodelab/decodelab/analysis/internal/formats"
)

// Journal is a run file to which an experiment appends each process as it finishes.
type Journal struct {
	// Processes are those that the file had when it was opened.
	Processes []Process
	// Inputs are the digests, by name, of the models and files that those processes read.
	Inputs map[string]string

	path     string
	protocol Protocol
	file     *os.File
	size     int64 // of its complete lines
}

// OpenJournal creates a run file, or resumes one that has the same protocol. It changes no other file.
// inputs are stored only in a new file.
func OpenJournal(path string, protocol Protocol, inputs map[string]string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	j := &Journal{Inputs: inputs, path: path, protocol: protocol, file: file}
	if err := j.resume(protocol); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return j, nil
}

func (j *Journal) resume(protocol Protocol) error {
	// Some cluster file systems have no locks, so any other error is ignored.
	if errors.Is(unix.Flock(int(j.file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return errors.New("another experiment is writing to it")
	}
	text, err := io.ReadAll(io.LimitReader(j.file, formats.MaxFileBytes+1))
	switch {
	case err != nil:
		return err
	case len(text) == 0:
		return j.write(j.makeHeader(j.Inputs))
	case len(text) > formats.MaxFileBytes:
		return formats.ErrTooLarge
	}
	completeLines := text[:bytes.LastIndexByte(text, '\n')+1]
	if json.Valid(text[len(completeLines):]) { // an editor removed the last newline
		completeLines = append(text, '\n')
	}
	document, err := formats.ParseRunFile(completeLines)
	if errors.Is(err, formats.ErrUnknownFormat) || err == nil && document.Protocol == (Protocol{}) {
		return errors.New("it exists, holds no experiment to resume, and is never overwritten; name a new file")
	}
	if err != nil {
		return err
	}
	if difference := describeProtocolChange(document.Protocol, protocol); difference != "" {
		return fmt.Errorf("it holds another experiment, so it cannot be resumed: %s; name a new file", difference)
	}
	j.Processes = document.Processes
	j.Inputs = document.Inputs
	j.size = int64(len(completeLines))
	if _, err := j.file.WriteAt([]byte{'\n'}, j.size-1); err != nil {
		return err
	}
	return j.file.Truncate(j.size) // a power failure may have left part of a line
}

// describeProtocolChange returns "" if the protocols are equal.
func describeProtocolChange(stored, current Protocol) string {
	for _, field := range []struct {
		name            string
		stored, current any
	}{
		{"arms", stored.Arms, current.Arms},
		{"pairs", stored.Pairs, current.Pairs},
		{"warm-ups", stored.Warmups, current.Warmups},
		{"timed calls", stored.Calls, current.Calls},
		{"programs' digests", stored.Programs, current.Programs},
		{"processors", stored.Place, current.Place},
	} {
		if field.stored != field.current {
			return fmt.Sprintf("its %s were %v, and are now %v", field.name, field.stored, field.current)
		}
	}
	if stored != current {
		return "its workloads or paths were others"
	}
	return ""
}

// Append returns once the process is on disk. After an error the file is unchanged.
func (j *Journal) Append(p Process) error {
	if err := p.Validate(); err != nil {
		return err
	}
	return j.write(p)
}

func (j *Journal) write(value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if j.size+int64(len(line)) >= formats.MaxFileBytes {
		return fmt.Errorf("%s would exceed %d MiB, the limit for a result file", j.path, formats.MaxFileBytes>>20)
	}
	_, err = j.file.WriteAt(append(line, '\n'), j.size)
	if err == nil {
		err = j.file.Sync()
	}
	if err != nil {
		return errors.Join(err, j.file.Truncate(j.size))
	}
	j.size += int64(len(line)) + 1
	return nil
}

// Close lets another experiment open the file.
func (j *Journal) Close() error { return j.file.Close() }
