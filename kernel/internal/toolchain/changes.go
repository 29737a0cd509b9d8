package toolchain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// StalePackagesError lists the packages that changed after the worker loaded them. Those that changed
// only because a dependency did come last.
type StalePackagesError []string

func (e StalePackagesError) Error() string {
	return e[0] + " was edited or upgraded after it was loaded, and Go cannot replace loaded code"
}

// FindStalePackages returns nil if every loaded package is current.
func (t *Toolchain) FindStalePackages() StalePackagesError {
	return t.findStale(t.dependencies(slices.Collect(maps.Keys(t.loaded))...))
}

// IsCurrent reports whether the worker has no stale version of paths or their dependencies.
func (t *Toolchain) IsCurrent(paths []string) bool {
	return t.findStale(t.dependencies(paths...)) == nil
}

func (t *Toolchain) findStale(paths map[string]bool) StalePackagesError {
	changed := func(path string) bool {
		return t.packages[path] != nil && t.loaded[path] != "" && t.loaded[path] != t.packages[path].Export
	}
	var causes, effects StalePackagesError
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if changed(path) && slices.ContainsFunc(t.packages[path].Imports, changed) {
			effects = append(effects, path)
		} else if changed(path) {
			causes = append(causes, path)
		}
	}
	return append(causes, effects...)
}

// workerPackages omits the worker's main package, which no cell links, and whose build information
// changes with any module.
func (t *Toolchain) workerPackages() map[string]bool {
	packages := t.dependencies(append(t.linkedPackages(), t.toolkit.Worker)...)
	delete(packages, t.toolkit.Worker)
	return packages
}

func (t *Toolchain) markLoaded(paths map[string]bool) {
	for path := range paths {
		t.loaded[path] = t.packages[path].Export
	}
}

// LocalDirectories lists the directories of the user's local packages that are in use.
func (t *Toolchain) LocalDirectories() (directories []string) {
	for _, p := range t.packages {
		if m := p.Module; m != nil && m.Replace != nil && m.Replace.Version == "" && m.Replace.Dir != t.source {
			directories = append(directories, p.Dir)
		}
	}
	slices.Sort(directories)
	return directories
}

func (t *Toolchain) computeFingerprint() string {
	var fingerprint strings.Builder
	modules, _ := os.ReadFile(filepath.Join(t.Directory, "go.mod"))
	fingerprint.Write(modules)
	for _, directory := range t.LocalDirectories() {
		entries, _ := os.ReadDir(directory)
		for _, entry := range entries {
			// A notebook in the package's directory is autosaved frequently.
			if info, err := entry.Info(); err == nil && !entry.IsDir() && filepath.Ext(entry.Name()) != ".ipynb" {
				fmt.Fprintln(&fingerprint, entry.Name(), info.Size(), info.ModTime())
			}
		}
	}
	return fingerprint.String()
}

// Refresh rebuilds the packages that edits or go.mod have changed. A package that no longer builds is
// dropped, so that its next import reports the error.
func (t *Toolchain) Refresh(ctx context.Context) error {
	if err := t.applyWorkspace(); err != nil || t.computeFingerprint() == t.fingerprint {
		return err
	}
	var paths []string
	for path, p := range t.packages {
		if p.Module != nil {
			paths = append(paths, path)
		}
	}
	if err := t.build(ctx, paths); err != nil && !errors.As(err, new(packageBuildError)) {
		return err
	}
	t.fingerprint = t.computeFingerprint()
	return nil
}

// PrepareWorker selects the executable for a new worker process. It builds a private one if the
// notebook has changed a module that the worker depends on.
func (t *Toolchain) PrepareWorker(ctx context.Context) error {
	if err := t.Refresh(ctx); err != nil {
		return err
	}
	t.loaded = map[string]string{}
	t.markLoaded(t.workerPackages())
	t.Worker = t.sharedWorker()
	if maps.Equal(t.loaded, t.sharedWorkerPackages) {
		return nil
	}
	t.Worker = filepath.Join(t.scratch, "worker")
	return t.buildWorker(ctx)
}
