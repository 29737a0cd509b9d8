package session

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/decodelab/decodelab/kernel/internal/magics"
	"github.com/decodelab/decodelab/kernel/internal/process"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// runCommand adds the cell, line and command name to an error that has no location.
func (e *execution) runCommand(c magics.Command) error {
	err := e.dispatch(c)
	if _, isFailure := errors.AsType[*Error](err); err == nil || isFailure || e.ctx.Err() != nil {
		return err
	}
	message := fmt.Sprintf("%s, line %d: %s: %v", e.cell.Label, c.Line, c.Name, err)
	return &Error{Name: "CommandError", Message: message}
}

func (e *execution) dispatch(c magics.Command) error {
	switch c.Name { // these commands parse their own arguments
	case "!":
		return e.shell(wire.Job{Args: []string{shellName(), "-c", c.Rest}})
	case "!*":
		return e.shell(wire.Job{Args: []string{shellName(), "-c", c.Rest}, Dir: e.tools.Directory})
	case "%env":
		return e.env(c.Rest)
	case "%cd":
		return e.chdir(unquote(c.Rest))
	case "%param":
		return e.setParameter(c.Rest)
	}
	args, err := shellquote.Split(c.Rest)
	if err != nil && c.Name != "%time" {
		return err
	}
	switch c.Name {
	case "%%", "%main":
		if len(args) > 0 {
			e.args = args
		}
	case "%args":
		e.args = args
	case "%test":
		e.test = true
		e.args = args
	case "%exec":
		if len(args) == 0 {
			return errors.New("expected the name of a function")
		}
		e.cell.Code += "\n" + magics.Block + "\n" + args[0] + "()"
		e.args = args[1:]
	case "%time", "%%time":
		e.timed = true
	case "%goflags":
		if len(args) > 0 {
			e.goFlags = slices.DeleteFunc(args, func(flag string) bool { return flag == "" })
		}
		e.printLine("%%goflags=%q", e.goFlags)
	case "%autoget", "%noautoget":
		e.tools.AutoGet = c.Name == "%autoget"
	case "%track", "%untrack", "%goworkfix":
		return e.track()

	case "%with_inputs", "%with_password":
		if !e.allowStdin {
			return errors.New("this front end does not allow input")
		}
		e.nextShell = process.Options{Prompts: true, Password: c.Name == "%with_password"}
	case "%%bash", "%%sh":
		return e.shell(wire.Job{Args: append([]string{c.Name[2:]}, args...), Stdin: &c.Body})
	case "%%script":
		if len(args) == 0 {
			return errors.New("expected the name of a program")
		}
		return e.shell(wire.Job{Args: args, Stdin: &c.Body})
	case "%%writefile":
		return e.writeFile(args, c.Body)
	case "%capture":
		file, err := createFile(args)
		if err != nil {
			return err
		}
		return e.output.captureTo(file)

	case "%who":
		e.who()
	case "%ls", "%list":
		e.list()
	case "%rm", "%remove":
		return e.remove(args)
	case "%reset":
		return e.reset(args)
	case "%reload":
		e.printLine("%s", e.discardWorker(errors.New("restarted")))

	case "%widgets", "%widgets_hb":
		if e.output.Connect() {
			e.printLine("The front end is connected.")
		}
	case "%clear":
		e.output.Clear()
	case "%help":
		e.output.Display(wire.Display{Data: map[string]any{"text/markdown": magics.Help, "text/plain": magics.Help}})
	case "%version":
		e.printLine("decodelab %s, %s", e.version, runtime.Version())
	case "%wasm":
		return errors.New("cells run in the kernel, and WebAssembly is not supported")
	default:
		return errors.New("unknown command; %help lists the commands")
	}
	return nil
}

func (e *execution) printLine(format string, values ...any) {
	e.output.Stream(process.Stdout, fmt.Sprintf(format, values...)+"\n")
}
