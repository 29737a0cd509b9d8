package loadgen

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// timestampedConn reads the kernel's receive timestamps, which do not depend on when this process
// is scheduled.
type timestampedConn struct {
	net.Conn
	raw             syscall.RawConn
	control         [64]byte
	receiveUnixNano atomic.Int64
}

// enableTimestamps returns conn unchanged if the kernel does not support them.
func enableTimestamps(conn net.Conn) net.Conn {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return conn
	}
	var optionErr error
	err = raw.Control(func(fd uintptr) { optionErr = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) })
	if err != nil || optionErr != nil {
		return conn
	}
	return &timestampedConn{Conn: conn, raw: raw}
}

func (c *timestampedConn) Read(buffer []byte) (int, error) {
	var count, controlCount int
	var receiveErr error
	err := c.raw.Read(func(fd uintptr) (isDone bool) {
		for {
			count, controlCount, _, _, receiveErr = unix.Recvmsg(int(fd), buffer, c.control[:], 0)
			if !errors.Is(receiveErr, syscall.EINTR) {
				return !errors.Is(receiveErr, syscall.EAGAIN)
			}
		}
	})
	switch {
	case err != nil:
		return 0, err
	case receiveErr != nil:
		return 0, os.NewSyscallError("recvmsg", receiveErr)
	case count == 0 && len(buffer) > 0:
		return 0, io.EOF
	}
	c.receiveUnixNano.Store(parseTimestamp(c.control[:controlCount]))
	return count, nil
}

// parseTimestamp returns 0 if the control message has none.
func parseTimestamp(control []byte) int64 {
	if len(control) < unix.SizeofCmsghdr {
		return 0
	}
	header, data, _, err := unix.ParseOneSocketControlMessage(control)
	if err != nil || header.Type != unix.SCM_TIMESTAMPNS || len(data) < int(unsafe.Sizeof(unix.Timespec{})) {
		return 0
	}
	return (*unix.Timespec)(unsafe.Pointer(&data[0])).Nano()
}

func (c *timestampedConn) getAge(now time.Time) time.Duration {
	received := c.receiveUnixNano.Load()
	if received == 0 {
		return 0
	}
	return max(0, time.Duration(now.UnixNano()-received))
}
