package worker

import (
	"regexp"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/wire"
)

const maxFrames = 64

func currentStack() (stack []wire.Frame) {
	counters := make([]uintptr, maxFrames)
	frames := runtime.CallersFrames(counters[:runtime.Callers(1, counters)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		stack = append(stack, wire.Frame{Function: frame.Function, File: frame.File, Line: frame.Line})
	}
	return stack
}

// currentGoroutineID parses the header "goroutine 7 [running]:" of a traceback.
func currentGoroutineID() string {
	header := make([]byte, 64)
	return strings.Fields(string(header[:runtime.Stack(header, false)]))[1]
}

// tracebackFrame matches the two lines "function(arguments)" and "\tfile:line +0x1f".
var tracebackFrame = regexp.MustCompile(`(?m)^(\S+)\([^()\n]*\)\n\t(.*):(\d+)(?: .*)?$`)

// captureStack returns the stack of another goroutine. The runtime exposes that only as text.
func captureStack(goroutineID string) (stack []wire.Frame) {
	var dump strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&dump, 2) // a strings.Builder cannot fail
	for traceback := range strings.SplitSeq(dump.String(), "\n\n") {
		if !strings.HasPrefix(traceback, "goroutine "+goroutineID+" ") {
			continue
		}
		for _, match := range tracebackFrame.FindAllStringSubmatch(traceback, -1) {
			line, _ := strconv.Atoi(match[3])
			stack = append(stack, wire.Frame{Function: match[1], File: match[2], Line: line})
		}
	}
	return stack
}
