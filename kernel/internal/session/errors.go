package session

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/internal/buildinfo"
	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
	"github.com/decodelab/decodelab/kernel/internal/cells"
	"github.com/decodelab/decodelab/kernel/internal/toolchain"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// Error is the reason why a cell failed.
type Error struct {
	Name, Message string
	Trace         []string // innermost call first
}

func (e *Error) Error() string {
	return strings.Join(append([]string{e.Name + ": " + e.Message}, e.Trace...), "\n")
}

// NewInternalError describes a panic in the kernel. It must be called from the deferred function that recovered.
func NewInternalError(recovered any) *Error {
	return &Error{
		Name:    "InternalError",
		Message: fmt.Sprintf("the kernel panicked, which is a bug; the variables are kept: %v", recovered),
		Trace:   strings.Split(strings.TrimSpace(string(debug.Stack())), "\n"),
	}
}

const maxTraceFrames = 12

// formatFailure keeps the stack frames in cells, and the library frames that those called.
func (s *Session) formatFailure(failure wire.Failure) *Error {
	e := &Error{Name: failure.Name, Message: stripTypeSuffixes(failure.Message)}
	var libraryFrames []string
	for _, frame := range failure.Stack {
		file := path.Base(frame.File)
		if location, inCell := s.cells.Location(file, frame.Line, 0); inCell {
			// Keep the outermost library frames, so that the cell's frame is never truncated.
			e.Trace = append(e.Trace, libraryFrames[max(0, len(libraryFrames)-maxTraceFrames/2):]...)
			cellFrame := fmt.Sprintf("  at %s%s\n%s", location, functionName(frame.Function), location.Excerpt())
			e.Trace = append(e.Trace, cellFrame)
			libraryFrames = nil
		} else if !internalFramePattern.MatchString(frame.File) || frame.Function == "time.Sleep" {
			function := cellruntime.Demangle(path.Base(frame.Function))
			libraryFrames = append(libraryFrames, fmt.Sprintf("  at %s (%s:%d)", function, file, frame.Line))
		}
	}
	e.Trace = slices.Compact(e.Trace)
	if len(e.Trace) > maxTraceFrames {
		e.Trace = append(e.Trace[:maxTraceFrames], "  …")
	}
	return e
}

// With -trimpath, a file's path starts with its module path and optional version.
var internalFramePattern = regexp.MustCompile(
	`^(runtime/|internal/|generated\.go$|` + regexp.QuoteMeta(buildinfo.ModulePath) + `(@[^/]*)?/kernel/)`)

// functionName returns "" for a cell's top-level statements.
func functionName(symbol string) string {
	_, name, _ := strings.Cut(symbol, ".")
	if strings.HasPrefix(name, cellruntime.EntryPoint) {
		return ""
	}
	return ", in " + cellruntime.Demangle(name)
}

// A redefined type's link name has a suffix, which reflection shows.
var typeSuffix = regexp.MustCompile(cellruntime.MangleMarker + `\d+`)

func stripTypeSuffixes(text string) string { return typeSuffix.ReplaceAllString(text, "") }

const reloadAdvice = "restart the kernel, or run %reload, which keeps the declarations and loses the variables"

// toError returns nil if err is nil.
func (s *Session) toError(ctx context.Context, err error) *Error {
	var failure *Error
	var compilerOutput toolchain.CompileError
	var diagnostics cells.Diagnostics
	switch {
	case err == nil || errors.As(err, &failure):
		return failure
	case ctx.Err() != nil:
		return &Error{Name: "Interrupted", Message: "the cell did not run"}
	case errors.As(err, new(toolchain.StalePackagesError)):
		return &Error{Name: "RestartNeeded", Message: fmt.Sprintf("%v; %s", err, reloadAdvice)}
	case errors.As(err, &compilerOutput):
		diagnostics = s.cells.ParseCompilerOutput(string(compilerOutput))
	case !errors.As(err, &diagnostics):
		return &Error{Name: "BuildError", Message: err.Error()}
	}
	failure = &Error{Name: "CompileError", Message: diagnostics.Error()}
	if stale := s.tools.FindStalePackages(); stale != nil {
		failure.Trace = []string{fmt.Sprintf("note: %v; %s", stale, reloadAdvice)}
	}
	return failure
}
