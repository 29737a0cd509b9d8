package session

import (
	"cmp"
	"errors"
	"os"
	"sync"

	"github.com/decodelab/decodelab/kernel/internal/process"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// output removes generated suffixes from the worker's output, and copies it for %capture.
type output struct {
	FrontEnd
	session *Session

	capturing  sync.Mutex
	capture    *os.File
	captureErr error
}

func (o *output) Stream(name, text string) {
	text = stripTypeSuffixes(text)
	o.copy(text)
	o.FrontEnd.Stream(name, text)
}

func (o *output) Display(d wire.Display) {
	o.copy(textOf(d))
	o.FrontEnd.Display(d)
}

func (o *output) Result(d wire.Display) {
	if text, ok := d.Data["text/plain"].(string); ok {
		d.Data["text/plain"] = stripTypeSuffixes(text)
	}
	o.copy(textOf(d) + "\n")
	o.FrontEnd.Result(d)
}

func (o *output) GoroutinePanic(failure wire.Failure) {
	failure.Name += " in a goroutine"
	o.Stream(process.Stderr, o.session.formatFailure(failure).Error()+"\n")
}

func textOf(d wire.Display) string {
	for _, mime := range []string{"text/plain", "text/markdown", "text/html"} {
		if text, ok := d.Data[mime].(string); ok {
			return text
		}
	}
	return ""
}

func (o *output) copy(text string) {
	o.capturing.Lock()
	defer o.capturing.Unlock()
	if o.capture != nil {
		_, err := o.capture.WriteString(text)
		o.captureErr = cmp.Or(o.captureErr, err)
	}
}

// captureTo starts capturing to file, which may be nil, and returns any error of the previous capture.
func (o *output) captureTo(file *os.File) (err error) {
	o.capturing.Lock()
	defer o.capturing.Unlock()
	if o.capture != nil {
		err = errors.Join(o.captureErr, o.capture.Close())
	}
	o.capture = file
	o.captureErr = nil
	return err
}
