package process

import (
	"os"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"
)

const (
	// pipeBytes is the capacity of a pipe, so one read of that size empties it.
	pipeBytes = 64 << 10
	// batchInterval merges a loop's lines into few messages, to stay under Jupyter's rate limit.
	batchInterval = 15 * time.Millisecond
)

// stream forwards one of the worker's outputs as it is written.
type stream struct {
	pipe    *os.File
	raw     syscall.RawConn
	forward func(text string)

	readMutex sync.Mutex
	buffer    []byte // starts with the incomplete UTF-8 sequence that ended the last read
}

// newStream also returns the end that the worker writes to.
func newStream(forward func(text string)) (*stream, *os.File, error) {
	pipe, end, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	raw, err := pipe.SyscallConn()
	s := &stream{pipe: pipe, raw: raw, forward: forward, buffer: make([]byte, 0, pipeBytes+utf8.UTFMax)}
	go s.readLoop()
	return s, end, err
}

func (s *stream) readLoop() {
	for {
		var count int
		err := s.raw.Read(func(fd uintptr) (done bool) {
			count = s.read(fd)
			return count >= 0
		})
		if err != nil || count == 0 {
			return
		}
		if count < pipeBytes/2 {
			time.Sleep(batchInterval)
		}
	}
}

// drain forwards all that was written before the call.
func (s *stream) drain() {
	_ = s.raw.Control(func(fd uintptr) { s.read(fd) }) // a closed pipe has nothing left
}

// read does not block. It returns 0 at EOF, and a negative count if no data was available.
func (s *stream) read(fd uintptr) int {
	s.readMutex.Lock()
	defer s.readMutex.Unlock()
	count, _ := syscall.Read(int(fd), s.buffer[len(s.buffer):cap(s.buffer)])
	if count <= 0 {
		return count
	}
	text := s.buffer[:len(s.buffer)+count]
	validLength := len(text)
	for start := max(0, len(text)-utf8.UTFMax+1); start < len(text); start++ {
		if !utf8.FullRune(text[start:]) {
			validLength = start
			break
		}
	}
	if validLength > 0 {
		s.forward(string(text[:validLength]))
	}
	s.buffer = append(s.buffer[:0], text[validLength:]...)
	return count
}
