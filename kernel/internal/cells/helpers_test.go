package cells

import (
	"context"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/kernel/internal/magics"
)

// exportImporter is shared, so that each package is listed once.
var exportImporter = importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
	exportFile, err := exec.Command("go", "list", "-trimpath", "-export", "-f", "{{.Export}}", path).Output()
	if err != nil {
		return nil, err
	}
	return os.Open(strings.TrimSpace(string(exportFile)))
})

type standardPackages struct{}

func (standardPackages) Import(_ context.Context, path string) (*types.Package, error) {
	return exportImporter.Import(path)
}

func (standardPackages) Candidates(name string) []string {
	if slices.Contains([]string{"context", "errors", "os", "strconv", "strings", "time"}, name) {
		return []string{name}
	}
	return nil
}

// testNotebook commits each cell as if all of it had run.
type testNotebook struct {
	*Notebook
	t         *testing.T
	cellCount int
}

func newTestNotebook(t *testing.T) *testNotebook {
	return &testNotebook{Notebook: NewNotebook(standardPackages{}), t: t}
}

// run also asserts that the generated program type-checks.
func (n *testNotebook) run(id, text string, deletedIDs ...string) (*Program, error) {
	n.t.Helper()
	n.cellCount++
	code, _ := magics.Split(text)
	cell := Cell{Label: fmt.Sprintf("cell [%d]", n.cellCount), Text: text, Code: code, ID: id, DeletedIDs: deletedIDs}
	program, err := n.Compile(n.t.Context(), cell)
	if err != nil {
		return nil, err
	}
	fileSet := token.NewFileSet()
	file, err := parser.ParseFile(fileSet, "generated.go", program.Source, 0)
	if err == nil {
		_, err = (&types.Config{Importer: exportImporter}).Check("main", fileSet, []*ast.File{file}, nil)
	}
	if err != nil {
		n.t.Fatalf("the program for %q is invalid: %v\n%s", text, err, program.Source)
	}
	n.Commit(program, math.MaxInt)
	return program, nil
}

func (n *testNotebook) mustRun(id, text string, deletedIDs ...string) *Program {
	n.t.Helper()
	program, err := n.run(id, text, deletedIDs...)
	if err != nil {
		n.t.Fatalf("%q: %v", text, err)
	}
	return program
}
