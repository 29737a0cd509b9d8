package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

func (e *execution) who() {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, variable := range e.cells.ListVariables(e.ctx) {
		_, _ = fmt.Fprintf(table, "%s\t%s\n", variable.Name, variable.Type) // a strings.Builder cannot fail
	}
	_ = table.Flush()
	if text.Len() == 0 {
		text.WriteString("There are no variables.")
	}
	e.printLine("%s", strings.TrimSpace(text.String()))
}

func (e *execution) list() {
	byKind := map[string][]string{}
	for _, symbol := range e.cells.ListDeclarations() {
		byKind[symbol.Kind] = append(byKind[symbol.Kind], symbol.Name)
	}
	for _, section := range []struct{ kind, heading string }{
		{"module", "Imports"}, {"constant", "Constants"}, {"type", "Types"},
		{"variable", "Variables"}, {"function", "Functions"},
	} {
		if names := byKind[section.kind]; names != nil {
			e.printLine("%s: %s", section.heading, strings.Join(names, ", "))
		}
	}
	if len(byKind) == 0 {
		e.printLine("Nothing is declared.")
	}
}

// remove does not fail on an undeclared name, so that its cell can be run again.
func (e *execution) remove(names []string) error {
	if len(names) == 0 {
		return errors.New("expected the names to remove, as %ls lists them")
	}
	for _, name := range names {
		if !e.cells.RemoveDeclaration(strings.Replace(name, "~", ".", 1)) { // GoNB writes a method with a tilde
			e.printNote(name + " is not declared")
		}
	}
	return nil
}

func (e *execution) reset(args []string) error {
	if len(args) > 0 && !slices.Equal(args, []string{"go.mod"}) {
		return fmt.Errorf("the arguments are %q; expected none, or go.mod", args)
	}
	if len(args) == 0 {
		e.closeWorker()
		e.cells.Reset()
	}
	return e.tools.ResetModules()
}

func (e *execution) track() error {
	err := e.tools.Refresh(e.ctx)
	if directories := e.tools.LocalDirectories(); directories != nil {
		e.printLine("Tracking edits in:\n%s", strings.Join(directories, "\n"))
	} else {
		e.printLine("Local packages are tracked from their first import, and none has been imported.")
	}
	return err
}

// setParameter implements %param NAME JSON by appending a statement to the cell's code.
func (e *execution) setParameter(arguments string) error {
	name, value, _ := strings.Cut(arguments, " ")
	statement, err := e.cells.ParameterStatement(e.ctx, name, value)
	if err != nil {
		return err
	}
	e.cell.Code += "\n" + statement
	e.cell.Text += "\n" + statement
	return nil
}
