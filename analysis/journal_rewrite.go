package analysis

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/decodelab/decodelab/analysis/internal/formats"
)

func (j *Journal) makeHeader(inputs map[string]string) formats.RunFileHeader {
	header := formats.NewRunFileHeader(j.protocol)
	header.Inputs = inputs
	return header
}

// Rewrite atomically replaces the file's inputs and processes, so that an experiment can retry
// the processes that it leaves out. After an error the file is unchanged.
func (j *Journal) Rewrite(inputs map[string]string, processes []Process) error {
	path, err := filepath.EvalSymlinks(j.path)
	if err != nil {
		return err
	}
	info, err := j.file.Stat()
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) // as in resume, locks may be unsupported
	buffered := bufio.NewWriter(file)
	encoder := json.NewEncoder(buffered)
	err = encoder.Encode(j.makeHeader(inputs))
	for i := 0; i < len(processes) && err == nil; i++ {
		err = encoder.Encode(processes[i])
	}
	err = errors.Join(err, buffered.Flush(), file.Chmod(info.Mode()), file.Sync())
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, seekErr); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	replaced := j.file
	j.file, j.size = file, size
	j.Inputs, j.Processes = inputs, processes
	return replaced.Close()
}
