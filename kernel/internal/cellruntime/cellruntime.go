// Package cellruntime is the runtime support of generated cell code. Every plugin links it, so it has few imports.
package cellruntime

import (
	"context"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// Path is this package's import path.
	Path = "github.com/decodelab/decodelab/kernel/internal/cellruntime"
	// MangleMarker is a letter that generated identifiers contain and that user code is not expected to.
	MangleMarker = "ᐧ"
	// CellPackage is the package path of every cell, so that the dynamic linker merges their symbols of
	// the same name. It is replaced in object files, so it must not occur in a cell's string literals.
	CellPackage = "nb_7f3a9c"
	// EntryPoint is the func(*Cell) that each plugin exports.
	EntryPoint = "Run" + MangleMarker
)

// Demangle converts the generated identifiers in text back to their source names.
func Demangle(text string) string {
	segments := strings.Split(text, MangleMarker)
	for i := 1; i < len(segments); i++ {
		segments[i] = strings.TrimLeft(segments[i], "0123456789")
	}
	return strings.Join(segments, "")
}

// The worker sets these before any cell runs.
var (
	// Flush waits until all printed and displayed output has been sent.
	Flush func()
	// Report receives the recovered value of a goroutine that a cell started, before its stack unwinds.
	Report func(recovered any)
	// StartMain precedes a cell's %% block or main function, whose flags last only for the cell.
	StartMain func()
	// ParseFlags is flag.Parse, including the flags that earlier cells defined.
	ParseFlags func()
	// Relink registers new versions of types, each as a nil pointer under the type's id, and converts the
	// interface values of earlier versions that are reachable from roots.
	Relink func(types map[int]any, roots ...Root)
)

// Root is a top-level variable.
type Root struct {
	Name    string
	Pointer any
	// Escapes is set if a goroutine may access the variable.
	Escapes bool
}

// Context implements the predeclared ctx.
func Context() context.Context { return current.Load().ctx }

// Failure is the panic that ends a cell with an error.
type Failure struct{ Err error }

func (f Failure) Error() string { return f.Err.Error() }
func (f Failure) Unwrap() error { return f.Err }

// Must implements the predeclared must.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(Failure{err})
	}
	return value
}

// WarnUncheckedError prints a warning if err, which the cell never reads, is not nil.
func WarnUncheckedError(err error, location string) {
	if err != nil {
		if _, warned := warnings.LoadOrStore(location, true); !warned { // once, even in a loop
			_, _ = os.Stderr.WriteString("warning: " + location + ": err is never read, and is: " + err.Error() + "\n")
		}
	}
}

var warnings sync.Map

// Box returns the storage of a variable whose type cells cannot name. T is inferred from an example value.
func Box[T any](box *any, _ T) *T {
	if *box == nil {
		*box = new(T)
	}
	return (*box).(*T)
}

// ExitStatus is the panic that replaces process exit.
type ExitStatus int

func (s ExitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// Exit replaces os.Exit.
func Exit(status int) { panic(ExitStatus(status)) }

// Fatal builds the replacement of log.Fatal from log.Print.
func Fatal(write func(...any)) func(...any) {
	return func(values ...any) {
		write(values...)
		Exit(1)
	}
}

// Fatalf builds the replacement of log.Fatalf from log.Printf.
func Fatalf(write func(string, ...any)) func(string, ...any) {
	return func(format string, values ...any) {
		write(format, values...)
		Exit(1)
	}
}

var goroutines atomic.Int64

// GoroutineCount returns the number of running goroutines that cells started.
func GoroutineCount() int { return int(goroutines.Load()) }

// Guard wraps task so that a panic in it is reported instead of terminating the worker.
func Guard(task func()) func() {
	return func() {
		goroutines.Add(1)
		defer func() {
			goroutines.Add(-1)
			if recovered := recover(); recovered != nil {
				Report(recovered)
			}
		}()
		task()
	}
}

// Go implements the go statement. start evaluates the call's operands, calls ready, and then
// makes the call.
func Go(start func(ready func())) {
	type outcome struct {
		evaluated bool
		recovered any
	}
	outcomes := make(chan outcome, 1)
	go Guard(func() {
		evaluated := false
		defer func() {
			if !evaluated {
				outcomes <- outcome{recovered: recover()}
			}
		}()
		start(func() {
			evaluated = true
			outcomes <- outcome{evaluated: true}
		})
	})()
	// A panic or an interrupt while evaluating the operands belongs to the calling goroutine.
	result := <-outcomes
	if result.recovered != nil {
		panic(result.recovered)
	}
	if !result.evaluated {
		runtime.Goexit()
	}
}
