// Package kernel is a Jupyter kernel for Go. Cells are built by the Go compiler
// and run in one long-lived worker, so variables, functions and types persist.
package kernel

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/decodelab/decodelab/kernel/internal/scratch"
	"github.com/decodelab/decodelab/kernel/internal/toolchain"
)

// Name is the kernel's name in Jupyter.
const Name = "decodelab"

// Toolkit is the module that cells are built on.
type Toolkit = toolchain.Toolkit

// Install registers the kernel with Jupyter, and returns the kernelspec directory.
// command must call Serve with the connection file that Jupyter appends.
func Install(command ...string) (string, error) {
	dataDir, err := findJupyterDataDir()
	if err != nil {
		return "", err
	}
	spec, err := json.MarshalIndent(map[string]any{
		"argv":           append(command, "{connection_file}"),
		"display_name":   "Go (decodelab)",
		"language":       "go",
		"interrupt_mode": "message",
	}, "", "  ")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(dataDir, "kernels", Name)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "kernel.json"), append(spec, '\n'), 0o666); err != nil {
		return "", err
	}
	return dir, installPapermillPlugin(dir)
}

//go:embed decodelab_papermill.py
var papermillPlugin string

// installPapermillPlugin writes a Python distribution that teaches papermill to pass parameters to Go.
// It lives in the kernelspec directory, and a .pth file adds it to the target Python environment.
func installPapermillPlugin(kernelDir string) error {
	const distInfo = "decodelab_papermill-1.dist-info/"
	pluginDir, err := filepath.Abs(filepath.Join(kernelDir, "python"))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(pluginDir, distInfo), 0o777); err != nil {
		return err
	}
	for name, content := range map[string]string{
		"decodelab_papermill.py":      papermillPlugin,
		distInfo + "METADATA":         "Metadata-Version: 2.1\nName: decodelab-papermill\nVersion: 1\n",
		distInfo + "entry_points.txt": "[papermill.io]\ndecodelab:// = decodelab_papermill:register\n",
	} {
		if err := os.WriteFile(filepath.Join(pluginDir, name), []byte(content), 0o666); err != nil {
			return err
		}
	}
	prefix := findPythonPrefix()
	if prefix == "" {
		return nil
	}
	sitePackages, _ := filepath.Glob(filepath.Join(prefix, "lib", "python3*", "site-packages"))
	for _, dir := range sitePackages {
		err := os.WriteFile(filepath.Join(dir, "decodelab_papermill.pth"), []byte(pluginDir+"\n"), 0o666)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) { // a shared environment
			return err
		}
	}
	return nil
}

// findPythonPrefix returns the environment that contains JUPYTER_DATA_DIR or, if that is not set, the
// active virtual environment or conda environment. It returns "" if there is none.
func findPythonPrefix() string {
	dataDir := os.Getenv("JUPYTER_DATA_DIR")
	if dataDir == "" {
		return cmp.Or(os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"))
	}
	return filepath.Join(dataDir, "..", "..") // PREFIX/share/jupyter
}

func findJupyterDataDir() (string, error) {
	if dir := os.Getenv("JUPYTER_DATA_DIR"); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Jupyter"), err
	}
	dataHome := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share"))
	return filepath.Join(dataHome, "jupyter"), err
}

// Warm fills the build cache with the worker and the toolkit, so that the first cell does not build them.
func Warm(ctx context.Context, toolkit Toolkit) error {
	directory, err := scratch.New()
	if err != nil {
		return err
	}
	_, err = toolchain.Open(ctx, toolkit, directory.Path)
	return errors.Join(err, directory.Close())
}
