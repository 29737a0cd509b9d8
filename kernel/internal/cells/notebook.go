// Package cells compiles notebook cells into Go programs that share their state.
//
// Every cell becomes a plugin with the same package path, and redeclares the variables and types
// that it uses. The dynamic linker keeps the first definition of each name, so a type is identical
// in all cells, including its unexported fields and methods. A definition that must differ, such as
// a type that gained a method, gets a new link name. A variable is a pointer allocated by the worker,
// so interpreted cells can access it too. Functions and methods are called through a variable,
// their slot, so that earlier callers see a new body.
package cells

import (
	"context"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/decodelab/decodelab/kernel/internal/lexer"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// Packages resolves the imports of cells.
type Packages interface {
	Import(ctx context.Context, path string) (*types.Package, error)
	// Candidates lists the import paths that name may refer to without an import, in order of preference.
	Candidates(name string) []string
}

// Notebook is the compile-time state of the cells that have run. Only Location is safe for concurrent use.
type Notebook struct {
	packages      Packages
	fset          *token.FileSet
	parsedSources map[*token.File]string
	cellTexts     sync.Map // the source text, by cell label

	predeclared scope
	scope       scope
	// records has what the latest run of each cell declared, in order of execution.
	records []*cellRecord
	// dirtyNames are variables whose declarations were compiled but did not run.
	// The next cell recompiles their dependents.
	dirtyNames []string
	// pendingReplay has the declarations of a worker that exited, for the next cell to recompile.
	pendingReplay []*declaration
	// suspended has declarations that no longer compile. Each is retried when a name that it mentions changes.
	suspended []*declaration
	// deferred has what standalone programs declared since the last cell that ran in the worker.
	deferred parsedCell
	// captures has, for each variable, the definitions that the closures in it were compiled against.
	captures map[*symbol][]capture
	// typeLinkNames has the link name under which the worker knows each type.
	typeLinkNames map[*symbol]string

	symbolCount   int
	imported      map[string]*symbol // by import path
	typeInstances map[string]*symbol // by normalized type expression
	linkNames     map[string]string  // by fingerprint
	usedLinkNames map[string]bool
}

// declaration is the source of a type, a function, a method or a group of constants.
type declaration struct {
	ast.Decl
	keys []scopeKey // set once it is compiled
	// failure is the reason why a suspended declaration does not compile.
	failure Diagnostic
}

// NewNotebook returns a notebook in which only ctx and must are declared.
func NewNotebook(packages Packages) *Notebook {
	n := &Notebook{
		packages:      packages,
		fset:          token.NewFileSet(),
		parsedSources: map[*token.File]string{},
		captures:      map[*symbol][]capture{},
		typeLinkNames: map[*symbol]string{},
		imported:      map[string]*symbol{},
		typeInstances: map[string]*symbol{},
		linkNames:     map[string]string{},
		usedLinkNames: map[string]bool{},
	}
	n.predeclared = n.newPredeclaredScope()
	n.scope = maps.Clone(n.predeclared)
	return n
}

// Program is a compiled cell.
type Program struct {
	// Source is a main package that exports cellruntime.EntryPoint.
	Source  string
	Imports []string
	// IR is equivalent to Source. It is nil if the cell cannot be interpreted.
	IR *wire.IR
	// Notes are warnings for the user.
	Notes []string

	compilation *compilation
}

// IsEmpty reports whether code has only whitespace and line comments.
func IsEmpty(code string) bool {
	return len(lexer.Tokenize(code)) == 0 && !strings.Contains(code, "/*")
}

// Compile does not change what later cells see; Commit does. Errors in the cell are returned as Diagnostics.
func (n *Notebook) Compile(ctx context.Context, input Cell) (*Program, error) {
	c, err := n.parse(input)
	if err != nil {
		return nil, err
	}
	return n.compile(ctx, c, n.planEdit(input, c))
}

// compile retries without each replayed declaration that fails, until only the cell's own errors remain.
func (n *Notebook) compile(ctx context.Context, c *parsedCell, edit *cellEdit) (*Program, error) {
	replayed := n.findDependents(c, edit)
	for {
		d := n.newCompilation(ctx, c, replayed)
		d.edit = edit
		program, err := d.compile()
		if err == nil {
			program.Notes = slices.Concat(edit.notes, program.Notes)
			return program, nil
		}
		failed, diagnostic := d.findFailedReplay(err)
		if failed == nil {
			return nil, d.explainUndefined(err)
		}
		replayed = slices.DeleteFunc(replayed, func(other *declaration) bool { return other == failed })
		d.handleFailedReplay(failed, diagnostic)
	}
}

// Commit records that p was loaded, and that its first declaredCount variable declarations ran.
func (n *Notebook) Commit(p *Program, declaredCount int) {
	d := p.compilation
	n.scope = d.declared
	n.dirtyNames = nil
	n.pendingReplay = nil
	maps.Copy(n.typeLinkNames, d.relinked)
	for i, step := range d.variableSteps {
		if i < declaredCount {
			n.defineVariables(n.scope, step)
		} else {
			n.dirtyNames = slices.AppendSeq(n.dirtyNames, maps.Keys(step))
		}
	}
	for _, source := range d.declarations {
		source.keys = d.keys[source]
	}
	d.commitCaptures(declaredCount)
	d.commitEdit(declaredCount)
}

// Reset removes all declarations. The next cell must run in a new worker.
func (n *Notebook) Reset() {
	n.DropVariables()
	n.scope = maps.Clone(n.predeclared)
	n.records = nil
	n.dirtyNames = nil
	n.pendingReplay = nil
	n.suspended = nil
	n.deferred = parsedCell{}
	clear(n.linkNames)
	clear(n.usedLinkNames)
}

// DropVariables removes the variables, and returns their names. The next cell recompiles the other
// declarations for a new worker.
func (n *Notebook) DropVariables() (names []string) {
	n.pendingReplay = append(n.pendingReplay, n.listReplayable()...)
	remaining := maps.Clone(n.predeclared)
	for key, b := range n.scope {
		switch b.kind {
		case variable:
			names = append(names, key.name)
		case packageKind:
			remaining[key] = b
		}
	}
	n.scope = remaining
	for _, record := range n.records {
		maps.DeleteFunc(record.bindings, func(_ scopeKey, b binding) bool { return b.kind != packageKind })
	}
	clear(n.typeLinkNames)
	clear(n.captures)
	slices.Sort(names)
	return names
}
