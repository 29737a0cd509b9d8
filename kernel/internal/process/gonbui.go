package process

import (
	"crypto/rand"
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"syscall"
	"time"

	"github.com/janpfeifer/gonb/gonbui/protocol"

	"github.com/decodelab/decodelab/kernel/internal/wire"
)

func init() {
	gob.Register(map[string]any{})
	gob.Register([]any{})
}

// gonbuiPipes implements the kernel's side of the gonbui protocol for one program.
type gonbuiPipes struct {
	env []string // the FIFO paths, for the program's environment
	// keepAliveWriter prevents EOF on displayPipe before the program has opened it.
	displayPipe, keepAliveWriter, replyPipe *os.File
	replies                                 chan protocol.CommValue
	done                                    chan struct{}

	mutex sync.Mutex
	// subscriptions counts by address, because gonbui may send an unsubscribe after the next subscribe.
	subscriptions map[string]int
}

// maxReplies is the capacity of the reply queue. Widget events are dropped when it is half full.
const maxReplies = 1024

func (g *gonbuiPipes) addSubscriptions(address string, delta int) (count int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	count = g.subscriptions[address] + delta
	if count > 0 {
		g.subscriptions[address] = count
	} else {
		delete(g.subscriptions, address)
	}
	return count
}

func (p *Process) newGonbuiPipes() (*gonbuiPipes, error) {
	in := filepath.Join(p.scratch, "gonbui-"+rand.Text())
	out := in + "-back"
	pipes := &gonbuiPipes{
		env:           []string{protocol.GONB_PIPE_ENV + "=" + in, protocol.GONB_PIPE_BACK_ENV + "=" + out},
		replies:       make(chan protocol.CommValue, maxReplies),
		done:          make(chan struct{}),
		subscriptions: map[string]int{},
	}
	err := errors.Join(syscall.Mkfifo(in, 0o600), syscall.Mkfifo(out, 0o600))
	open := func(path string, flag int) (file *os.File) {
		if err == nil {
			file, err = os.OpenFile(path, flag, 0)
		}
		return file
	}
	pipes.keepAliveWriter = open(in, os.O_RDWR)
	pipes.displayPipe = open(in, os.O_RDONLY)
	pipes.replyPipe = open(out, os.O_RDWR)
	if err != nil {
		closeAll(pipes.keepAliveWriter, pipes.displayPipe)
		return nil, err
	}
	go func() {
		for encoder := gob.NewEncoder(pipes.replyPipe); ; {
			select {
			case reply := <-pipes.replies:
				_ = encoder.Encode(reply) // fails only once closed
			case <-pipes.done:
				return
			}
		}
	}()
	go p.serve(pipes)
	return pipes, nil
}

// close waits for the last displays of a program that has exited.
func (g *gonbuiPipes) close() {
	const drainTimeout = 10 * time.Second // a child of the program may still hold the pipe
	closeAll(g.keepAliveWriter, g.replyPipe)
	_ = g.displayPipe.SetReadDeadline(time.Now().Add(drainTimeout))
	<-g.done
	closeAll(g.displayPipe)
	_ = os.Remove(g.displayPipe.Name()) // otherwise removed with the scratch directory
	_ = os.Remove(g.replyPipe.Name())
}

func (p *Process) serve(pipes *gonbuiPipes) {
	defer close(pipes.done)
	decoder := gob.NewDecoder(pipes.displayPipe)
	for {
		var message protocol.DisplayData
		err := decoder.Decode(&message)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || os.IsTimeout(err) {
			return
		}
		if err != nil {
			p.output.Stream(Stderr, "gonbui could not display a value: "+err.Error()+"\n")
			continue
		}
		p.drain()
		display := wire.Display{Data: map[string]any{}, Metadata: message.Metadata, ID: message.DisplayID}
		for mime, content := range message.Data {
			switch content := content.(type) {
			case protocol.InputRequest:
				p.prompt(content.Prompt, content.Password, nil)
			case protocol.CommSubscription:
				if content.Unsubscribe {
					pipes.addSubscriptions(content.Address, -1)
				} else {
					pipes.addSubscriptions(content.Address, 1)
					p.output.Connect()
				}
			case protocol.CommValue:
				p.handleCommValue(pipes, content)
			default:
				display.Data[string(mime)] = content
			}
		}
		if len(display.Data) > 0 {
			p.output.Display(display)
		}
	}
}

func (p *Process) handleCommValue(pipes *gonbuiPipes, value protocol.CommValue) {
	if value.Address == protocol.GonbuiSyncAddress {
		pipes.replies <- protocol.CommValue{Address: protocol.GonbuiSyncAckAddress, Value: value.Value}
		return
	}
	p.output.Connect()
	if value.Address != protocol.GonbuiStartAddress {
		p.output.Send(value.Address, value.Value, value.Request)
	}
}

// Deliver passes a value from the front end to the programs that subscribe to its address.
// On a value for any other address, gonbui leaks a lock.
func (p *Process) Deliver(address string, value any) {
	for _, pipes := range []*gonbuiPipes{p.gonbuiPipes, p.standalonePipes.Load()} {
		if pipes == nil || value == nil || len(pipes.replies) > maxReplies/2 {
			continue
		}
		if pipes.addSubscriptions(address, 0) > 0 {
			pipes.replies <- protocol.CommValue{Address: address, Value: toCommValue(value)}
		}
	}
}

// toCommValue converts JSON arrays and objects to the types that gonbui can subscribe to.
func toCommValue(value any) any {
	text, _ := json.Marshal(value) // it came from JSON
	for _, typed := range []any{new([]float64), new([]string), new(map[string]float64), new(map[string]string)} {
		if json.Unmarshal(text, typed) == nil {
			return reflect.ValueOf(typed).Elem().Interface()
		}
	}
	if text[0] == '[' || text[0] == '{' {
		return string(text)
	}
	return value
}
