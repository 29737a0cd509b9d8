//go:build cgo

package jupyter

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	zmq "github.com/pebbe/zmq4"
)

// linger is the time allowed at shutdown for sending the last replies.
const linger = time.Second

// Sockets are the five sockets of a kernel.
type Sockets struct {
	Shell, Control, Stdin *Channel

	iopub   *Channel
	context *zmq.Context
}

// Listen binds the ports that a connection file names, and answers heartbeats.
func Listen(connectionFile string) (*Sockets, error) {
	var connection struct {
		Transport, IP, Key string
		Scheme             string `json:"signature_scheme"`
		Shell              int    `json:"shell_port"`
		Control            int    `json:"control_port"`
		IOPub              int    `json:"iopub_port"`
		Stdin              int    `json:"stdin_port"`
		Heartbeat          int    `json:"hb_port"`
	}
	text, err := os.ReadFile(connectionFile)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &connection); err != nil {
		return nil, fmt.Errorf("%s is not a connection file: %w", connectionFile, err)
	}
	if connection.Scheme != "hmac-sha256" {
		return nil, fmt.Errorf("%s: the signature scheme is %q, not hmac-sha256", connectionFile, connection.Scheme)
	}

	s := new(Sockets)
	if s.context, err = zmq.NewContext(); err != nil {
		return nil, err
	}
	separator := ":"
	if connection.Transport == "ipc" {
		separator = "-"
	}
	bind := func(kind zmq.Type, port int) *zmq.Socket {
		address := fmt.Sprint(connection.Transport, "://", connection.IP, separator, port)
		socket, bindErr := s.context.NewSocket(kind)
		if bindErr == nil { // with a high-water mark, ZeroMQ would drop output silently
			bindErr = errors.Join(socket.SetSndhwm(0), socket.SetLinger(linger), socket.Bind(address))
		}
		if bindErr == nil && kind == zmq.XPUB {
			bindErr = socket.SetXpubVerbose(1)
		}
		if bindErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", address, bindErr))
		}
		return socket
	}
	sockets := map[**Channel]*zmq.Socket{
		&s.Shell: bind(zmq.ROUTER, connection.Shell), &s.Control: bind(zmq.ROUTER, connection.Control),
		&s.Stdin: bind(zmq.ROUTER, connection.Stdin), &s.iopub: bind(zmq.XPUB, connection.IOPub),
	}
	heartbeat := bind(zmq.ROUTER, connection.Heartbeat)
	messageCodec := codec{key: []byte(connection.Key), session: rand.Text()}
	for channel, socket := range sockets {
		if err == nil {
			*channel, err = newChannel(s.context, socket, messageCodec)
		}
	}
	if err != nil {
		return nil, err
	}
	go func() {
		defer heartbeat.Close()
		_ = zmq.Proxy(heartbeat, heartbeat, nil) // echoes heartbeats until Close
	}()
	return s, nil
}

// Close flushes the pending messages and closes the sockets.
func (s *Sockets) Close() error {
	return errors.Join(s.Shell.close(), s.Control.close(), s.Stdin.close(), s.iopub.close(), s.context.Term())
}

// Publish sends to every client. parent is the request that caused it.
func (s *Sockets) Publish(parent *Message, kind string, content Content) error {
	return s.iopub.send([][]byte{[]byte(kind)}, parent, kind, content)
}
