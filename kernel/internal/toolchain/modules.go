package toolchain

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// ModuleDirectory returns the Directory of a Toolchain with that scratch directory.
func ModuleDirectory(scratch string) string { return filepath.Join(scratch, "notebook") }

// placeholderVersion is the version that the go command gives a module that exists only as a replacement.
const placeholderVersion = "v0.0.0-00010101000000-000000000000"

// ResetModules makes the notebook's module require only the toolkit, at the toolkit's versions.
func (t *Toolchain) ResetModules() error {
	text, textErr := fs.ReadFile(t.toolkit.Source, "go.mod")
	sums, sumsErr := fs.ReadFile(t.toolkit.Source, "go.sum")
	file, parseErr := modfile.Parse("go.mod", text, nil)
	if err := errors.Join(textErr, sumsErr, parseErr, os.MkdirAll(t.Directory, 0o700)); err != nil {
		return err
	}
	toolkit := file.Module.Mod.Path
	for _, required := range file.Require {
		required.Indirect = true
	}
	requirement := &modfile.Require{Mod: module.Version{Path: toolkit, Version: placeholderVersion}}
	file.SetRequireSeparateIndirect(append(file.Require, requirement))
	return errors.Join(
		file.AddModuleStmt("notebook"),
		file.AddReplace(toolkit, "", t.source, ""),
		t.writeModules(file),
		os.WriteFile(filepath.Join(t.Directory, "go.sum"), sums, 0o600),
		os.RemoveAll(filepath.Join(t.Directory, "go.work")),
	)
}

func (t *Toolchain) writeModules(file *modfile.File) error {
	file.Cleanup()
	return os.WriteFile(filepath.Join(t.Directory, "go.mod"), modfile.Format(file.Syntax), 0o600)
}

// localModules maps the module paths in directory's go.mod and go.work to their directories.
func localModules(directory string) (map[string]string, error) {
	found := map[string]string{}
	add := func(dir string) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(directory, dir)
		}
		text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
		if path := modfile.ModulePath(text); path != "" {
			found[path] = dir
		}
	}
	add(".")
	path := filepath.Join(directory, "go.work")
	text, err := os.ReadFile(path)
	if err != nil {
		return found, nil
	}
	work, err := modfile.ParseWork(path, text, nil)
	if err != nil {
		return nil, err
	}
	for _, use := range work.Use {
		add(use.Path)
	}
	return found, nil
}

// replace adds a replace directive for each module in directories. An existing one is changed only if
// overwrite is set.
func (t *Toolchain) replace(directories map[string]string, overwrite bool) error {
	path := filepath.Join(t.Directory, "go.mod")
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%w; %%reset go.mod recreates it", err)
	}
	file, err := modfile.Parse(path, text, nil)
	if err != nil {
		return err
	}
	delete(directories, file.Module.Mod.Path)
	for _, old := range file.Replace {
		if !overwrite || old.New.Path == directories[old.Old.Path] || old.New.Path == t.source {
			delete(directories, old.Old.Path)
		}
	}
	if len(directories) == 0 {
		return nil
	}
	for modulePath, dir := range directories {
		err = errors.Join(err, file.AddReplace(modulePath, "", dir, ""))
	}
	return errors.Join(err, t.writeModules(file))
}

// applyWorkspace converts go.work to replace directives, because -mod=mod is not allowed in workspace mode.
func (t *Toolchain) applyWorkspace() error {
	directories, err := localModules(t.Directory)
	if err != nil {
		return err
	}
	return t.replace(directories, true)
}

// useLocalModule lets a notebook import from the module or the workspace that contains it.
func (t *Toolchain) useLocalModule(importPath string) error {
	directory, _ := os.Getwd()
	for ; directory != filepath.Dir(directory) && directory != ""; directory = filepath.Dir(directory) {
		directories, err := localModules(directory)
		if err != nil {
			return err
		}
		for path := range directories {
			if importPath == path || strings.HasPrefix(importPath, path+"/") {
				return t.replace(directories, false)
			}
		}
	}
	return nil
}
