// Package wire defines the messages between the kernel and its worker, sent as JSON on two pipes.
package wire

import "time"

// The worker's file descriptors.
const (
	RequestFD = 3
	EventFD   = 4
)

// Request has one field set.
type Request struct {
	Run       *Job
	Interrupt bool
	// Input is a line for the running job's standard input.
	Input *string
	// Setenv is a name and a value.
	Setenv *[2]string
	Chdir  string
}

// Job is a cell's plugin or IR, a column query, or else a command.
type Job struct {
	Plugin string
	IR     *IR
	// ColumnsOf is the id of a variable whose column names are requested.
	ColumnsOf int
	// Args are the cell's arguments, or the command and its arguments.
	Args []string
	// AllowStdin keeps standard input open. Otherwise reads return EOF.
	AllowStdin bool

	// These are for a command.
	Dir   string
	Env   []string
	Stdin *string // replaces the user's input
}

// EndOfInput is the reply to a prompt at which the user pressed Ctrl-D.
const EndOfInput = "\x04"

// Event has one field set.
type Event struct {
	Result *Display
	// GoroutinePanic is the panic of a goroutine other than the cell's own.
	GoroutinePanic *Failure
	// InputRequested reports that a read of standard input is blocked, after that many lines.
	InputRequested *int
	// Done is the response to every Job.
	Done *Outcome
}

// Display is a value in one or more MIME types.
type Display struct {
	Data, Metadata map[string]any
	// ID, if it has been used before, updates the display that has it.
	ID string
}

// Outcome is the result of a Job.
type Outcome struct {
	// Loaded is false, with no Failure, for IR that the interpreter rejected.
	Loaded        bool
	DeclaredCount int // variable declarations that ran
	Failure       *Failure
	Elapsed       time.Duration
	Dir           string // the worker's working directory, which a cell may change
	Columns       []string
}

// ExitFailure is the Name of a Failure that is an exit status.
const ExitFailure = "Exit"

// Failure is an error, a panic or an interrupt.
type Failure struct {
	Name, Message string
	Stack         []Frame // innermost first
}

// Frame is one call on a stack.
type Frame struct {
	Function, File string
	Line           int
}
