//go:build cgo

package jupyter

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"sync"

	zmq "github.com/pebbe/zmq4"
)

// maxQueuedRequests is far more than Run All queues. Further requests are dropped.
const maxQueuedRequests = 1 << 14

// Channel makes a ZeroMQ socket, which is not thread-safe, usable from any goroutine.
type Channel struct {
	// Received yields the well-formed, correctly signed messages. It is closed with the Channel.
	Received <-chan *Message

	codec
	sendMutex sync.Mutex
	outbox    *zmq.Socket // to the goroutine that owns the socket
	closed    chan struct{}
}

func newChannel(context *zmq.Context, socket *zmq.Socket, messageCodec codec) (*Channel, error) {
	outbox, outboxErr := context.NewSocket(zmq.PAIR)
	outgoing, outgoingErr := context.NewSocket(zmq.PAIR)
	if err := errors.Join(outboxErr, outgoingErr); err != nil {
		return nil, err
	}
	address := "inproc://" + rand.Text()
	if err := errors.Join(outgoing.Bind(address), outbox.Connect(address)); err != nil {
		return nil, err
	}
	received := make(chan *Message, maxQueuedRequests)
	c := &Channel{Received: received, codec: messageCodec, outbox: outbox, closed: make(chan struct{})}
	go func() {
		err := c.forwardMessages(socket, outgoing, received)
		if err := errors.Join(err, socket.Close(), outgoing.Close()); err != nil {
			log.Print("socket error: ", err)
		}
		close(received)
		close(c.closed)
	}()
	return c, nil
}

func (c *Channel) forwardMessages(socket, outgoing *zmq.Socket, received chan<- *Message) error {
	poller := zmq.NewPoller()
	poller.Add(socket, zmq.POLLIN)
	poller.Add(outgoing, zmq.POLLIN)
	for {
		ready, err := poller.Poll(-1)
		if err != nil {
			return err
		}
		for _, polled := range ready {
			frames, err := polled.Socket.RecvMessageBytes(0)
			switch {
			case err != nil:
			case polled.Socket == socket:
				err = c.accept(socket, frames, received)
			case len(frames) == 1: // sent by close
				return nil
			default:
				_, err = socket.SendMessage(frames)
			}
			if err != nil {
				return err
			}
		}
	}
}

func (c *Channel) accept(socket *zmq.Socket, frames [][]byte, received chan<- *Message) error {
	if len(frames) == 1 { // an iopub subscription, the only message without a routing prefix
		if len(frames[0]) == 0 || frames[0][0] != 1 {
			return nil
		}
		topic := frames[0][1:]
		welcome, err := c.encode([][]byte{topic}, nil, "iopub_welcome", Content{"subscription": string(topic)})
		if err == nil {
			_, err = socket.SendMessage(welcome)
		}
		return err
	}
	message, err := c.decode(frames)
	if err == nil && len(received) == cap(received) {
		err = fmt.Errorf("%d requests are already queued", maxQueuedRequests)
	}
	if err != nil {
		log.Print("dropped a message: ", err)
	} else {
		received <- message
	}
	return nil
}

// Reply sends to the client that made a request.
func (c *Channel) Reply(request *Message, kind string, content Content) error {
	return c.send(request.route, request, kind, content)
}

func (c *Channel) send(route [][]byte, parent *Message, kind string, content Content) error {
	frames, err := c.encode(route, parent, kind, content)
	if err != nil {
		return err
	}
	c.sendMutex.Lock()
	defer c.sendMutex.Unlock()
	_, err = c.outbox.SendMessage(frames)
	return err
}

func (c *Channel) close() error {
	c.sendMutex.Lock()
	defer c.sendMutex.Unlock()
	_, err := c.outbox.Send("", 0)
	if err == nil {
		<-c.closed
	}
	return errors.Join(err, c.outbox.Close())
}
