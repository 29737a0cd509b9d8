package toolchain

import (
	"bytes"
	"context"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
)

// CompileError is the compiler's output.
type CompileError string

func (e CompileError) Error() string { return string(e) }

// BuildPlugin builds a cell whose imports have been passed to Import, and returns a file that the caller
// removes. It runs the compiler and the linker directly, because go build is slower and cannot give
// several plugins the same package path.
func (t *Toolchain) BuildPlugin(ctx context.Context, source string, imports []string) (string, error) {
	required := t.dependencies(imports...)
	if stale := t.findStale(required); stale != nil {
		return "", stale
	}
	t.plugins++
	name := fmt.Sprintf("c%0*d", len(cellruntime.CellPackage)-1, t.plugins)
	file := func(name string) string { return filepath.Join(t.scratch, name) }
	goFile, archive, config, plugin := file("generated.go"), file("cell.a"), file("importcfg"), file(name+".so")

	var packages bytes.Buffer
	for path, p := range t.packages {
		fmt.Fprintf(&packages, "packagefile %s=%s\n", path, p.Export)
	}
	if err := writeFiles(map[string][]byte{config: packages.Bytes(), goFile: []byte(source)}); err != nil {
		return "", err
	}
	compilerOutput, err := t.run(ctx, filepath.Join(t.env.GOTOOLDIR, "compile"),
		"-p", cellruntime.CellPackage, "-lang", version.Lang(t.env.GOVERSION), "-dynlink", "-dwarf=false", "-complete",
		"-trimpath", t.scratch, "-importcfg", config, "-pack", "-o", archive, goFile)
	if err != nil && len(compilerOutput) > 0 {
		return "", CompileError(compilerOutput)
	}
	if err != nil {
		return "", err
	}
	if err := renamePrivateSymbols(archive, name); err != nil {
		return "", err
	}

	linkArgs := []string{
		"-extld", "'" + file("cc") + "'", "-buildmode=plugin", "-installsuffix", "dynlink", "-pluginpath", name,
		"-s", "-w", "-importcfg", config, "-o", plugin,
	}
	if _, err := exec.LookPath("ld.gold"); err == nil { // 25% faster than ld.bfd
		linkArgs = append(linkArgs, "-extldflags=-fuse-ld=gold")
	}
	if _, err := t.run(ctx, filepath.Join(t.env.GOTOOLDIR, "link"), append(linkArgs, archive)...); err != nil {
		return "", err
	}
	t.markLoaded(required)
	return plugin, nil
}

// writeLinkDriver wraps the C compiler to fail the Go linker's feature probes immediately. They take a
// third of the link time, and only test for flags that a plugin does not need.
func (t *Toolchain) writeLinkDriver() error {
	script := "#!/bin/sh\ncase \"$*\" in *trivial.c*) exit 1 ;; esac\nexec " + t.env.CC + " \"$@\"\n"
	return os.WriteFile(filepath.Join(t.scratch, "cc"), []byte(script), 0o700)
}

// renamePrivateSymbols moves the symbols that cells must not share to the plugin's own package path: the
// entry point, and compiler-numbered symbols such as static data and the init task. Both paths have the
// same length, so no offset in the archive changes.
func renamePrivateSymbols(archive, name string) error {
	content, err := os.ReadFile(archive)
	if err != nil {
		return err
	}
	for _, suffix := range []string{"..", "." + cellruntime.EntryPoint} {
		content = bytes.ReplaceAll(content, []byte(cellruntime.CellPackage+suffix), []byte(name+suffix))
	}
	return os.WriteFile(archive, content, 0o600)
}
