package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"
)

// packageInfo is a package as go list reports it.
type packageInfo struct {
	ImportPath, Dir, Export string
	Imports, GoFiles        []string
	Module                  *struct {
		Replace *struct{ Dir, Version string }
	}
	Error *struct{ Err string }
}

// Import returns the types of a package, and builds it if necessary.
func (t *Toolchain) Import(ctx context.Context, importPath string) (*types.Package, error) {
	if importPath != "unsafe" && t.packages[importPath] == nil {
		// The go command would interpret some strings as flags or patterns.
		isPattern := strings.Contains(importPath, "...") || slices.Contains(reservedPatterns, importPath)
		if module.CheckImportPath(importPath) != nil || isPattern {
			return nil, fmt.Errorf("%q is not the path of a package", importPath)
		}
		if err := t.useLocalModule(importPath); err != nil {
			return nil, err
		}
		// Fetching a module may upgrade dependencies of the packages already built.
		err := t.build(ctx, []string{importPath})
		if err := cmp.Or(err, t.Refresh(ctx)); err != nil {
			return nil, err
		}
	}
	return t.importer.Import(importPath)
}

func (t *Toolchain) resetImporter() {
	t.files = token.NewFileSet()
	t.docs = map[string]map[docKey]string{}
	openExportData := func(path string) (io.ReadCloser, error) { return os.Open(t.packages[path].Export) }
	t.importer = importer.ForCompiler(t.files, "gc", openExportData)
}

var reservedPatterns = []string{"all", "cmd", "main", "std", "tool", "work"}

// build compiles packages in plugin mode, and records those that succeed.
func (t *Toolchain) build(ctx context.Context, paths []string) error {
	output, err := t.run(ctx, "go", append([]string{
		"list", "-trimpath", "-buildvcs=false", "-buildmode=plugin", "-mod=mod",
		"-deps", "-export", "-e", "-json=ImportPath,Dir,Export,Imports,GoFiles,Module,Error",
	}, paths...)...)
	if err != nil {
		return err
	}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		p := new(packageInfo)
		if err := decoder.Decode(p); err != nil {
			return err
		}
		if old := t.packages[p.ImportPath]; old != nil && old.Export != p.Export {
			delete(t.packages, p.ImportPath)
			t.resetImporter()
		}
		if p.Error != nil && err == nil {
			err = packageBuildError{fmt.Errorf("cannot import %s: %s", p.ImportPath, strings.TrimSpace(p.Error.Err))}
		} else if p.Export != "" {
			t.packages[p.ImportPath] = p
		}
	}
	return err
}

// packageBuildError is the failure of one package. The other packages remain usable.
type packageBuildError struct{ error }

// dependencies returns paths and their transitive imports.
func (t *Toolchain) dependencies(paths ...string) map[string]bool {
	found := map[string]bool{}
	var visit func(paths []string)
	visit = func(paths []string) {
		for _, path := range paths {
			if p := t.packages[path]; p != nil && !found[path] {
				found[path] = true
				visit(p.Imports)
			}
		}
	}
	visit(paths)
	return found
}

// Candidates lists the import paths that name may refer to without an import, in order of preference.
func (t *Toolchain) Candidates(name string) []string { return t.candidates[name] }

// Names lists the package names that have Candidates.
func (t *Toolchain) Names() []string { return slices.Collect(maps.Keys(t.candidates)) }

var (
	// preferred take precedence over other standard packages with the same name.
	preferred    = []string{"math/rand", "math/rand/v2", "text/template", "runtime/pprof", "text/scanner"}
	majorVersion = regexp.MustCompile(`/v\d+$`)
)

func (t *Toolchain) listCandidates(ctx context.Context) error {
	standard, err := t.run(ctx, "go", "list", "-find", "std")
	if err != nil {
		return err
	}
	t.candidates = map[string][]string{}
	importPaths := slices.Concat(t.toolkit.Packages, preferred, strings.Fields(string(standard)), t.toolkit.Optional)
	for _, importPath := range importPaths {
		parts := strings.Split(importPath, "/")
		name := path.Base(majorVersion.ReplaceAllString(importPath, ""))
		isPublic := !slices.Contains(parts, "internal") && parts[0] != "vendor"
		if isPublic && !slices.Contains(t.candidates[name], importPath) {
			t.candidates[name] = append(t.candidates[name], importPath)
		}
	}
	return nil
}
