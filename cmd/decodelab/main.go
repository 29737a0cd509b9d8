// Command decodelab decodes with language models, times them, compares results,
// and is a Jupyter kernel for Go.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/decodelab/decodelab/engine/bench"
	"github.com/decodelab/decodelab/engine/progress"
	"github.com/decodelab/decodelab/internal/buildinfo"
)

// The exit statuses, other than 0.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	status, err := run()
	switch {
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "decodelab: interrupted")
		os.Exit(exitInterrupted)
	case err != nil:
		fmt.Fprintln(os.Stderr, "decodelab:", err)
		os.Exit(status)
	}
}

// run also returns the exit status for its error.
func run() (status int, err error) {
	self, err := os.Executable()
	if err == nil {
		err = os.Setenv(bench.BinaryVariable, self)
	}
	if err != nil {
		return exitFailure, err
	}
	root := rootCommand(self)
	status = exitUsage
	root.PersistentPreRun = func(command *cobra.Command, _ []string) {
		if command.ValidateRequiredFlags() == nil && command.ValidateFlagGroups() == nil {
			status = exitFailure
		}
	}
	command, err := root.ExecuteC()
	if err != nil && status == exitUsage {
		err = fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	}
	return status, err
}

func rootCommand(self string) *cobra.Command {
	root := &cobra.Command{
		Use:   "decodelab",
		Short: "Measure LLM decode speed, from a Go notebook or from here",
		Example: "  decodelab generate --model openai-community/gpt2 --prompt 'The fastest way to'\n" +
			"  decodelab compare old.json new.json",
		Version:      buildinfo.Version() + " " + runtime.Version(),
		SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(generateCommand(), benchCommand(), tableCommand(), compareCommand(), auditCommand(),
		plotCommand(), reportCommand(), exportCommand(), doctorCommand(self), examplesCommand())
	root.AddCommand(internalCommands()...)
	root.AddCommand(kernelCommands(self)...)
	return root
}

// interruptible makes Ctrl-C cancel a command's context, so that it cleans up after
// itself, and shows its progress on a terminal.
func interruptible(run func(context.Context, *cobra.Command) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if term.IsTerminal(int(os.Stderr.Fd())) {
			ctx = progress.With(ctx, func() func(progress.Status) { return printProgress })
		}
		return run(ctx, command)
	}
}

// printProgress returns the cursor to the start of the line, so that the next output overwrites it.
func printProgress(s progress.Status) {
	const clearLine = "\x1b[K"
	fmt.Fprint(os.Stderr, clearLine)
	switch {
	case s.Important:
		fmt.Fprintln(os.Stderr, s)
	case s.Done < s.Total:
		line := s.String()
		if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
			line = fmt.Sprintf("%.*s", width-1, line) // a wrapped line could not be overwritten
		}
		fmt.Fprint(os.Stderr, line, "\r")
	}
}

func printJSON(command *cobra.Command, value any) error {
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
