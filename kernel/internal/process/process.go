// Package process starts a worker, runs jobs in it, and forwards their output in order.
package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/janpfeifer/gonb/gonbui/protocol"

	"github.com/decodelab/decodelab/kernel/internal/scratch"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// Jupyter's names for the streams.
const (
	Stdout = "stdout"
	Stderr = "stderr"
)

// Output is called from several goroutines, also between cells.
type Output interface {
	FrontEnd
	GoroutinePanic(wire.Failure)
}

// FrontEnd is the Jupyter client.
type FrontEnd interface {
	Stream(name, text string)
	Display(wire.Display)
	Result(wire.Display)
	// RequestInput prompts the user for a line.
	RequestInput(ctx context.Context, prompt string, password bool) (string, error)
	// Connect prepares the front end for widgets, and reports whether it responds.
	Connect() bool
	// Send sets a widget's value or, if read is set, requests it.
	Send(address string, value any, read bool)
}

// Process is a running worker.
type Process struct {
	command         *exec.Cmd
	output          Output
	scratch         string
	sendMutex       sync.Mutex
	requests        *json.Encoder
	streams         []*stream
	files           []*os.File // closed when the worker exits
	gonbuiPipes     *gonbuiPipes
	standalonePipes atomic.Pointer[gonbuiPipes] // of a cell that runs as a standalone program
	stdinState      atomic.Pointer[stdinState]
	fatalMessage    atomic.Pointer[string] // the Go runtime's reason for terminating the worker during this job

	outcomes chan wire.Outcome
	exited   chan struct{}
}

var fatalLine = regexp.MustCompile(`(?m)^(fatal error|panic|SIG[A-Z]+): .*\n`)

const maxReasonBytes = 4096

// Start starts the worker. directory is the kernel's scratch directory.
func Start(executable, directory string, output Output) (*Process, error) {
	p := &Process{
		command:  exec.Command(executable),
		output:   output,
		scratch:  directory,
		outcomes: make(chan wire.Outcome, 1),
		exited:   make(chan struct{}),
	}
	var err error
	p.gonbuiPipes, err = p.newGonbuiPipes()
	if err != nil {
		return nil, fmt.Errorf("starting the worker: %w", err)
	}
	p.command.Env = slices.Concat(os.Environ(), p.gonbuiPipes.env, []string{scratch.EnvironmentVariable + "=" + directory})
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that a terminal's Ctrl-C does not reach it
	stdout, stdoutEnd, stdoutErr := newStream(func(text string) { output.Stream(Stdout, text) })
	var partialLine string // the runtime prints a fatal error in several writes
	stderr, stderrEnd, stderrErr := newStream(func(text string) {
		lines := partialLine + text
		if line := strings.TrimSpace(fatalLine.FindString(lines)); line != "" {
			p.fatalMessage.CompareAndSwap(nil, &line)
		}
		partialLine = lines[strings.LastIndexByte(lines, '\n')+1:]
		partialLine = partialLine[:min(len(partialLine), maxReasonBytes)]
		output.Stream(Stderr, text)
	})
	requestsEnd, requests, requestsErr := os.Pipe()
	events, eventsEnd, eventsErr := os.Pipe()
	defer closeAll(stdoutEnd, stderrEnd, requestsEnd, eventsEnd)
	p.files = append(p.files, requests, events)

	err = errors.Join(stdoutErr, stderrErr, requestsErr, eventsErr)
	if err == nil {
		p.streams = []*stream{stdout, stderr}
		p.requests = json.NewEncoder(requests)
		p.files = append(p.files, stdout.pipe, stderr.pipe)
		p.command.Stdout, p.command.Stderr = stdoutEnd, stderrEnd
		p.command.ExtraFiles = []*os.File{requestsEnd, eventsEnd}
		err = p.command.Start()
	}
	if err != nil {
		closeAll(p.files...)
		p.gonbuiPipes.close()
		return nil, fmt.Errorf("starting the worker: %w", err)
	}
	go p.readEvents(events)
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // closing a pipe loses no data
	}
}

func (p *Process) drain() {
	for _, s := range p.streams {
		s.drain()
	}
}

func (p *Process) readEvents(events *os.File) {
	decoder := json.NewDecoder(events)
	for {
		var event wire.Event
		if decoder.Decode(&event) != nil {
			break
		}
		p.drain()
		switch {
		case event.Result != nil:
			p.output.Result(*event.Result)
		case event.GoroutinePanic != nil:
			p.output.GoroutinePanic(*event.GoroutinePanic)
		case event.InputRequested != nil:
			p.prompt("", false, event.InputRequested)
		case event.Done != nil:
			p.outcomes <- *event.Done
		}
	}
	p.kill()
	_ = p.command.Wait() // ExitError reads the process state
	scratch.KillProcesses(p.scratch)
	p.gonbuiPipes.close()
	p.drain()
	closeAll(p.files...)
	close(p.exited)
}

// kill terminates the worker's process group, including the processes that cells started.
func (p *Process) kill() { _ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL) }

// ExitError returns nil while the worker is running.
func (p *Process) ExitError() error {
	select {
	case <-p.exited:
		reason := p.command.ProcessState.String()
		if message := p.fatalMessage.Load(); message != nil {
			reason = *message
		} else if reason == "signal: killed" {
			reason += ", possibly by the out-of-memory killer"
		}
		return fmt.Errorf("the worker process exited (%s)", reason)
	default:
		return nil
	}
}

// send fails only if the worker has exited, which Run detects.
func (p *Process) send(request wire.Request) {
	p.sendMutex.Lock()
	defer p.sendMutex.Unlock()
	_ = p.requests.Encode(request)
}

// Setenv sets an environment variable for the jobs that follow.
func (p *Process) Setenv(name, value string) { p.send(wire.Request{Setenv: &[2]string{name, value}}) }

// Chdir sets the working directory for the jobs that follow.
func (p *Process) Chdir(dir string) { p.send(wire.Request{Chdir: dir}) }

// Options are for a job that is a command.
type Options struct {
	// Prompts requests its input from the user, and Password hides that input.
	Prompts, Password bool
	// Displays lets it use gonbui.
	Displays bool
}

// Run runs a job, and interrupts it if ctx is canceled. It returns an error only if the worker exited.
func (p *Process) Run(ctx context.Context, job wire.Job, options Options) (wire.Outcome, error) {
	if options.Displays {
		standalonePipes, err := p.newGonbuiPipes()
		if err != nil {
			return wire.Outcome{Failure: &wire.Failure{Name: "Error", Message: err.Error()}}, nil
		}
		p.standalonePipes.Store(standalonePipes)
		defer p.standalonePipes.Store(nil)
		defer standalonePipes.close()
		job.Env = append(job.Env, standalonePipes.env...)
	} else {
		job.Env = append(job.Env, protocol.GONB_PIPE_ENV+"=") // a second writer would corrupt the worker's gob stream
	}
	if job.AllowStdin {
		defer p.allowInput(ctx, options)()
	}
	p.fatalMessage.Store(nil)
	p.send(wire.Request{Run: &job})
	for interrupt := ctx.Done(); ; {
		select {
		case outcome := <-p.outcomes:
			return outcome, nil
		case <-p.exited:
			return wire.Outcome{}, p.ExitError()
		case <-interrupt:
			p.send(wire.Request{Interrupt: true})
			interrupt = nil
		}
	}
}

// Close terminates the worker.
func (p *Process) Close() {
	if p.ExitError() == nil {
		p.kill()
	}
	<-p.exited
}
