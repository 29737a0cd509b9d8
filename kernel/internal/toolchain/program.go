package toolchain

import (
	"context"
	"os"
	"path/filepath"
	"slices"
)

// BuildProgram builds a main package, or its tests, with the user's flags. The source stays in
// Directory, for the go commands that the user runs there.
func (t *Toolchain) BuildProgram(ctx context.Context, source string, test bool, flags []string) (string, error) {
	file, staleFile := "main.go", "main_test.go"
	args := []string{"build"}
	if test {
		file, staleFile = staleFile, file
		args = []string{"test", "-c", "-vet=off"}
	}
	if err := os.RemoveAll(filepath.Join(t.Directory, staleFile)); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(t.Directory, file), []byte(source), 0o600); err != nil {
		return "", err
	}
	executable := filepath.Join(t.scratch, "program")
	// With -trimpath it shares the worker's compiled packages.
	args = append(args, "-trimpath", "-buildvcs=false", "-mod=mod", "-o", executable)
	_, err := t.run(ctx, "go", slices.Concat(args, flags, []string{"."})...)
	if err != nil && ctx.Err() == nil {
		err = CompileError(err.Error())
	}
	return executable, err
}
