package worker

import (
	"os"
	"syscall"
	"testing"
	"time"
)

func TestIsBlockedInRead(t *testing.T) {
	var fds [2]int
	if err := syscall.Pipe(fds[:]); err != nil { // blocking, like the worker's standard input
		t.Fatal(err)
	}
	reader, writer := os.NewFile(uintptr(fds[0]), "reader"), os.NewFile(uintptr(fds[1]), "writer")
	defer reader.Close()
	defer writer.Close()
	if isBlockedInRead(reader, fds[0]) {
		t.Fatal("reported a read before there was one")
	}

	done := make(chan struct{})
	go func() {
		_, _ = reader.Read(make([]byte, 1))
		close(done)
	}()
	for deadline := time.Now().Add(time.Minute); !isBlockedInRead(reader, fds[0]); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("did not detect the blocked read")
		}
	}
	if _, err := writer.WriteString("x"); err != nil {
		t.Fatal(err)
	}
	if isBlockedInRead(reader, fds[0]) {
		t.Error("reported a read that has its data")
	}
	<-done
}
