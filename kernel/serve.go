//go:build cgo

package kernel

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/decodelab/decodelab/kernel/internal/jupyter"
	"github.com/decodelab/decodelab/kernel/internal/session"
)

type server struct {
	version  string
	ctx      context.Context
	shutDown context.CancelFunc
	sockets  *jupyter.Sockets
	output   *publisher
	widgets  *widgets
	session  *session.Session

	shellQueue      chan *jupyter.Message // handled one at a time
	history         history
	unnumberedCount int
	cancelRequest   atomic.Pointer[context.CancelFunc] // of the latest shell request
}

// Serve runs the kernel until Jupyter shuts it down or exits, or ctx is canceled.
func Serve(ctx context.Context, connectionFile string, toolkit Toolkit) error {
	sockets, err := jupyter.Listen(connectionFile)
	if err != nil {
		return err
	}
	s := &server{
		version:    toolkit.Version,
		sockets:    sockets,
		output:     newPublisher(sockets),
		shellQueue: make(chan *jupyter.Message, cap(sockets.Shell.Received)),
	}
	s.ctx, s.shutDown = context.WithCancel(ctx)
	defer s.shutDown()
	// Jupyter Server names the connection file after the kernel id.
	kernelID := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(connectionFile), "kernel-"), ".json")
	s.widgets = newWidgets(s.output, kernelID)
	s.session, err = session.New(toolkit, kernelID, frontEnd{s.output, s.widgets})
	if err != nil {
		return err
	}
	s.output.publishStatus(nil, "starting")
	go s.watchParentProcess()
	go s.receiveShell()
	go s.serveShell()

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt)
	defer signal.Stop(signals)
	for {
		select {
		case request := <-sockets.Control.Received:
			s.respond(sockets.Control, request, s.handleControl)
		case <-signals:
			s.interruptCell()
		case <-s.ctx.Done():
			return errors.Join(s.session.Close(), sockets.Close())
		}
	}
}

// watchParentProcess shuts the kernel down if Jupyter is killed, which frees the memory of its models.
// Jupyter does not set JPY_PARENT_PID for a kernel that is meant to outlive it.
func (s *server) watchParentProcess() {
	parent := os.Getppid()
	if os.Getenv("JPY_PARENT_PID") != strconv.Itoa(parent) {
		return
	}
	for os.Getppid() == parent && s.ctx.Err() == nil {
		time.Sleep(time.Second)
	}
	s.shutDown()
}

// frontEnd implements session.FrontEnd.
type frontEnd struct {
	*publisher
	*widgets
}

// receiveShell handles comm messages immediately, because the running cell may be waiting for one,
// and queues all other requests.
func (s *server) receiveShell() {
	for request := range s.sockets.Shell.Received {
		if request.Type == "execute_request" {
			s.widgets.repeatPrompt(request)
		}
		if !strings.HasPrefix(request.Type, "comm_") || request.Type == "comm_info_request" {
			s.shellQueue <- request
			continue
		}
		handleComm := func(request *jupyter.Message) jupyter.Content {
			s.widgets.handleComm(request, s.session.Deliver)
			return nil
		}
		if s.output.snapshot().running { // an idle status would show the running cell's kernel as idle
			callHandler(handleComm, request)
		} else {
			s.respond(s.sockets.Shell, request, handleComm)
		}
	}
}

func (s *server) serveShell() {
	var abortedRequests []*jupyter.Message // queued behind a cell that failed
	for {
		var request *jupyter.Message
		isAborted := len(abortedRequests) > 0
		if isAborted {
			request, abortedRequests = abortedRequests[0], abortedRequests[1:]
		} else {
			request = <-s.shellQueue
		}
		s.respond(s.sockets.Shell, request, func(request *jupyter.Message) jupyter.Content {
			ctx, cancel := context.WithCancel(s.ctx)
			defer cancel()
			s.cancelRequest.Store(&cancel)
			if request.Type != "execute_request" {
				return s.handleIntrospection(ctx, request)
			}
			if isAborted {
				return s.abortExecution(request)
			}
			reply, abort := s.execute(ctx, request)
			for abort && len(s.shellQueue) > 0 { // requests that arrive after the reply are not aborted
				abortedRequests = append(abortedRequests, <-s.shellQueue)
			}
			return reply
		})
	}
}

func (s *server) abortExecution(request *jupyter.Message) jupyter.Content {
	s.session.MarkCellsDeleted(request.Metadata.DeletedCells) // the front end reports each deletion only once
	return jupyter.Content{"status": "aborted", "execution_count": len(s.history)}
}

type handler func(request *jupyter.Message) (reply jupyter.Content)

// callHandler turns a panic into an error reply, so that a kernel bug does not lose the worker's state.
func callHandler(handle handler, request *jupyter.Message) (reply jupyter.Content) {
	defer func() {
		if recovered := recover(); recovered != nil {
			reply = errorContent(session.NewInternalError(recovered))
		}
	}()
	return handle(request)
}

func (s *server) respond(channel *jupyter.Channel, request *jupyter.Message, handle handler) {
	s.output.publishStatus(request, "busy")
	reply := callHandler(handle, request)
	if name, isRequest := strings.CutSuffix(request.Type, "_request"); isRequest {
		if err := channel.Reply(request, name+"_reply", reply); err != nil && s.ctx.Err() == nil {
			log.Printf("replying to %s: %v", request.Type, err)
		}
	}
	s.output.publishStatus(request, "idle")
	if request.Type == "shutdown_request" {
		s.shutDown()
	}
}

// handleControl handles the requests that do not need the session.
func (s *server) handleControl(request *jupyter.Message) jupyter.Content {
	switch request.Type {
	case "kernel_info_request":
		return s.kernelInfo()
	case "interrupt_request":
		s.interruptCell()
		return jupyter.Content{"status": "ok"}
	case "shutdown_request":
		var content struct{ Restart bool }
		_ = json.Unmarshal(request.Content, &content) // the value is only echoed
		return jupyter.Content{"status": "ok", "restart": content.Restart}
	}
	return errorContent(&session.Error{Name: "Unsupported", Message: request.Type})
}

func (s *server) interruptCell() {
	if cancel := s.cancelRequest.Load(); cancel != nil {
		(*cancel)()
	}
}

func (s *server) kernelInfo() jupyter.Content {
	return jupyter.Content{
		"status":                 "ok",
		"protocol_version":       jupyter.Version,
		"implementation":         Name,
		"implementation_version": s.version,
		"banner":                 "decodelab: Go with variables that persist between cells. %help lists its commands.",
		"help_links":             []any{map[string]string{"text": "Go standard library", "url": "https://pkg.go.dev/std"}},
		"language_info": map[string]string{
			"name":           "go",
			"version":        strings.TrimPrefix(runtime.Version(), "go"),
			"mimetype":       "text/x-go",
			"file_extension": ".go",
		},
	}
}
