package worker

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// input is standard input. It is a FIFO, which returns EOF while it has no writer and resumes when it
// has one, so a bufio.Reader that one cell created works in the next.
type input struct {
	path   string
	reader *os.File
	// onBlockedRead is called when a read is waiting for more than lineCount lines.
	onBlockedRead func(lineCount int)

	mutex sync.Mutex
	job   *jobInput // nil unless the running job allows stdin
}

type jobInput struct {
	lines  chan string
	closed chan struct{}
}

func newInput(directory string, onBlockedRead func(lineCount int)) (*input, error) {
	in := &input{path: filepath.Join(directory, "stdin"), reader: os.Stdin, onBlockedRead: onBlockedRead}
	if err := errors.Join(os.RemoveAll(in.path), syscall.Mkfifo(in.path, 0o600)); err != nil {
		return nil, err
	}
	fd, err := unix.Open(in.path, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return in, errors.Join(unix.SetNonblock(fd, false), unix.Dup2(fd, 0), unix.Close(fd))
}

func (in *input) open() {
	writer, err := os.OpenFile(in.path, os.O_WRONLY|unix.O_NONBLOCK, 0)
	if err != nil { // a cell has closed standard input
		return
	}
	job := &jobInput{lines: make(chan string, 1), closed: make(chan struct{})}
	in.mutex.Lock()
	in.job = job
	in.mutex.Unlock()
	go func() {
		<-job.closed
		_ = writer.Close()
	}()
	go in.serve(job, writer)
}

func (in *input) close() {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.job != nil {
		close(in.job.closed)
		in.job = nil
	}
}

func (in *input) write(line string) {
	if line == wire.EndOfInput {
		in.close()
	}
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.job != nil {
		select {
		case in.job.lines <- line:
		default: // the previous line has not been read
		}
	}
}

// readPollInterval is the latency of a prompt. It does not affect whether one is shown.
const readPollInterval = 40 * time.Millisecond

func (in *input) serve(job *jobInput, writer *os.File) {
	ticks := time.Tick(readPollInterval)
	lineCount := 0
	reported := false
	for {
		select {
		case <-job.closed:
			return
		case line := <-job.lines:
			_, _ = writer.WriteString(line + "\n") // fails only once closed
			lineCount++
			reported = false
		case <-ticks:
			if !reported && isBlockedInRead(in.reader, 0) {
				in.onBlockedRead(lineCount)
				reported = true
			}
		}
	}
}

// isBlockedInRead reports whether a goroutine is waiting for data in a read of file, whose descriptor is fd.
func isBlockedInRead(file *os.File, fd int) bool {
	readyCount, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return readyCount == 0 && holdsReadLock(file) && isThreadSleepingInRead(fd)
}

// holdsReadLock inspects the lock that package os holds for the duration of each read. The worker is
// built by the same Go release as the kernel, whose tests check this layout.
func holdsReadLock(file *os.File) bool {
	const readLockBit = 1 << 1 // internal/poll.mutexRLock
	state := reflect.ValueOf(file).Elem().FieldByName("pfd").FieldByName("fdmu").FieldByName("state")
	return atomic.LoadUint64((*uint64)(unsafe.Pointer(state.UnsafeAddr())))&readLockBit != 0
}

// isThreadSleepingInRead distinguishes a blocked read from one that has returned its data to a thread
// that is not scheduled yet. It returns true where the operating system does not expose that.
func isThreadSleepingInRead(fd int) bool {
	paths, _ := filepath.Glob("/proc/self/task/*/syscall")
	prefix := fmt.Appendf(nil, "%d %#x ", unix.SYS_READ, fd)
	isExposed := false
	for _, path := range paths {
		state, err := os.ReadFile(path)
		if bytes.HasPrefix(state, prefix) {
			return true
		}
		isExposed = isExposed || err == nil
	}
	return !isExposed
}
