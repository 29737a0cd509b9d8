package session

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/decodelab/decodelab/kernel/internal/process"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

func shellName() string {
	if _, err := exec.LookPath("bash"); err == nil { // GoNB notebooks assume bash
		return "bash"
	}
	return "sh"
}

// shell prints a nonzero exit status without failing the cell, as GoNB and IPython do.
func (e *execution) shell(job wire.Job) error {
	options := e.nextShell
	e.nextShell = process.Options{}
	if job.Stdin == nil && !options.Prompts {
		job.Stdin = new("")
	}
	outcome, err := e.runJob(job, options)
	if outcome.Failure != nil && outcome.Failure.Name == wire.ExitFailure {
		e.output.Stream(process.Stderr, outcome.Failure.Message+"\n")
		return nil
	}
	return err
}

// unquote removes the quotes around a single quoted word, and returns any other text unchanged.
func unquote(text string) string {
	if words, err := shellquote.Split(text); err == nil && len(words) == 1 && strings.ContainsAny(text[:1], `"'`) {
		return words[0]
	}
	return text
}

func (e *execution) env(rest string) error {
	if rest == "" {
		return errors.New("expected a variable name") // listing all variables would put secrets in the notebook
	}
	separator := strings.IndexAny(rest, "= \t")
	if separator < 0 {
		return e.shell(wire.Job{Args: []string{"printenv", "--", rest}})
	}
	name, value := rest[:separator], unquote(strings.TrimSpace(rest[separator+1:]))
	if err := os.Setenv(name, value); err != nil {
		return err
	}
	if worker := e.worker.Load(); worker != nil {
		worker.Setenv(name, value)
	}
	return nil
}

func (e *execution) chdir(directory string) error {
	if directory != "" {
		path, err := expandPath(directory)
		if err == nil {
			err = os.Chdir(path)
		}
		if err != nil {
			return err
		}
	}
	directory, err := os.Getwd()
	if worker := e.worker.Load(); err == nil && worker != nil {
		worker.Chdir(directory)
	}
	e.printLine("%s", directory)
	return err
}

// expandPath expands a leading tilde and environment variables.
func expandPath(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		return home + os.ExpandEnv(path[1:]), err
	}
	return os.ExpandEnv(path), nil
}

// createFile opens the one path in args, for appending if -a precedes it.
func createFile(args []string) (*os.File, error) {
	mode := os.O_TRUNC
	if len(args) > 0 && (args[0] == "-a" || args[0] == "--append") {
		mode = os.O_APPEND
		args = args[1:]
	}
	if len(args) != 1 {
		return nil, fmt.Errorf("the arguments are %q; expected one path, quoted if it has spaces, after -a to append", args)
	}
	path, err := expandPath(args[0])
	if err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
}

func (e *execution) writeFile(args []string, content string) error {
	file, err := createFile(args)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err == nil {
		e.printLine("Wrote %s", file.Name())
	}
	return err
}
