package toolchain

import (
	"bytes"
	"fmt"
	"go/types"
	"slices"

	"github.com/decodelab/decodelab/internal/buildinfo"
)

// linkedStandardPackages have no side effects at initialization, and never inspect their caller.
var linkedStandardPackages = []string{
	"bufio", "bytes", "context", "encoding/json", "errors", "fmt", "image/color", "io", "io/fs", "math", "math/rand",
	"math/rand/v2", "os", "path/filepath", "regexp", "sort", "strconv", "strings", "sync", "time", "unicode",
	"unicode/utf8",
}

// linkedPackages are linked into the worker, for interpreted cells.
func (t *Toolchain) linkedPackages() []string {
	return slices.Concat(linkedStandardPackages, t.toolkit.Packages, t.toolkit.Linked)
}

// symbolTable generates a file for the worker's main package. It is generated at run time because it
// must match the user's Go release and module versions.
func (t *Toolchain) symbolTable() ([]byte, error) {
	var imports, calls bytes.Buffer
	for i, path := range t.linkedPackages() {
		library, err := t.importer.Import(path)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&imports, "import p%d %q\n", i, path)
		fmt.Fprintf(&calls, "worker.Link(%q, func() map[string]any { return map[string]any{\n", path)
		for _, name := range library.Scope().Names() {
			if form := symbolFormat(library.Scope().Lookup(name)); form != "" {
				fmt.Fprintf(&calls, "%q: "+form+",\n", name, fmt.Sprint("p", i, ".", name))
			}
		}
		calls.WriteString("}})\n")
	}
	worker := buildinfo.ModulePath + "/kernel/worker"
	return fmt.Appendf(nil, "package main\nimport %q\n%sfunc init() {\n%s}\n", worker, &imports, &calls), nil
}

// symbolFormat returns the format of object's table entry, or "" for a constant or a generic declaration.
func symbolFormat(object types.Object) string {
	generic, _ := object.Type().(interface{ TypeParams() *types.TypeParamList })
	constraint, _ := object.Type().Underlying().(*types.Interface)
	if !object.Exported() || constraint != nil && !constraint.IsMethodSet() {
		return ""
	}
	switch object.(type) {
	case *types.Var:
		return "&%s"
	case *types.Func:
		if generic.TypeParams() == nil {
			return "%s"
		}
	case *types.TypeName:
		if generic == nil || generic.TypeParams() == nil {
			return "(*%s)(nil)"
		}
	}
	return ""
}
