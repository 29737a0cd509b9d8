package session

import (
	"context"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/cells"
	"github.com/decodelab/decodelab/kernel/internal/completion"
	"github.com/decodelab/decodelab/kernel/internal/magics"
	"github.com/decodelab/decodelab/kernel/internal/process"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// findCommand returns the cell's Go code, and the magic command that contains the cursor, if any.
func findCommand(text string, cursor int) (code string, command *magics.Command) {
	code, commands := magics.Split(text)
	if i := slices.IndexFunc(commands, func(c magics.Command) bool { return c.From < cursor && cursor <= c.To }); i >= 0 {
		return code, &commands[i]
	}
	return code, nil
}

// withCompleter calls use while no cell is running, unless the toolchain is unavailable.
func (s *Session) withCompleter(ctx context.Context, use func(*completion.Completer)) {
	s.running.Lock()
	defer s.running.Unlock()
	if s.waitForToolchain(ctx) != nil {
		return
	}
	_ = s.tools.Refresh(ctx) // the next cell reports the error
	listColumns := func(variable string) []string { return s.listColumns(ctx, variable) }
	use(&completion.Completer{Notebook: s.cells, Packages: s.tools, ListColumns: listColumns})
}

// listColumns asks the worker for the column names of the table in a variable.
func (s *Session) listColumns(ctx context.Context, variable string) []string {
	id, found := s.cells.VariableID(variable)
	worker := s.worker.Load()
	if !found || worker == nil {
		return nil
	}
	outcome, _ := worker.Run(ctx, wire.Job{ColumnsOf: id}, process.Options{}) // the next cell reports a crash
	return outcome.Columns
}

// Complete lists the replacements for text[start:cursor].
func (s *Session) Complete(ctx context.Context, text string, cursor int) (start int, symbols []cells.Symbol) {
	code, command := findCommand(text, cursor)
	if command == nil {
		s.withCompleter(ctx, func(c *completion.Completer) { start, symbols = c.Complete(ctx, code, cursor) })
		return start, symbols
	}
	for _, name := range magics.Names() {
		if strings.HasPrefix(name, text[command.From:cursor]) {
			symbols = append(symbols, cells.Symbol{Name: name, Kind: "magic"})
		}
	}
	return command.From, symbols
}

// Inspect returns the documentation of the name at the cursor, or "" if there is none.
func (s *Session) Inspect(ctx context.Context, text string, cursor int) (description string) {
	code, command := findCommand(text, cursor)
	if command != nil {
		return magics.Describe(command.Name)
	}
	s.withCompleter(ctx, func(c *completion.Completer) { description = c.Inspect(ctx, code, cursor) })
	return description
}

// CheckCompleteness returns "complete", "invalid", or "incomplete" with the indent of the next line.
func CheckCompleteness(text string) (status, indent string) {
	code, commands := magics.Split(text)
	if len(commands) > 0 && strings.HasSuffix(text, `\`) {
		return "incomplete", ""
	}
	if helpQueryPattern.MatchString(text) {
		return "complete", ""
	}
	return cells.CheckCompleteness(code)
}
