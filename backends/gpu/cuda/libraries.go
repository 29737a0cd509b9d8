package cuda

import (
	"fmt"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const minLibraryMajor = 11

// listLibraryPaths lists the candidates for one of CUDA's libraries, in the versions that the
// driver supports. Directories that the user named come first.
func listLibraryPaths(name string, driverMajor int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for root := range listSearchRoots {
			for major := driverMajor; major >= minLibraryMajor; major-- {
				// CUDA 11 has libnvrtc.so.11.2.
				file := fmt.Sprintf("lib%s.so.%d", name, major)
				if name == "nvrtc" && major == 11 {
					file += ".2"
				}
				for _, path := range findLibraryFiles(root, file) {
					if !yield(path) {
						return
					}
				}
			}
		}
	}
}

// systemSearch stands for the dynamic loader's search path.
const systemSearch = "the dynamic loader"

// listSearchRoots yields toolkits, environments and Python's package directories.
func listSearchRoots(yield func(string) bool) {
	self, _ := os.Executable()
	var checkouts []string
	for _, binary := range []string{self, os.Getenv("DECODELAB_BIN")} { // in a notebook, self is the worker
		if binary != "" {
			checkouts = append(checkouts, filepath.Join(binary, "..", "..", ".venv"))
		}
	}
	for _, find := range []func() []string{
		func() []string {
			return []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), os.Getenv("VIRTUAL_ENV")}
		},
		func() []string { return append(checkouts, systemSearch, "/usr/local/cuda", "/opt/cuda") },
		listPythonDirectories,
	} {
		for _, root := range find() {
			if root != "" && !yield(root) {
				return
			}
		}
	}
}

// listPythonDirectories asks the Python on PATH. With -I it imports nothing from the current directory.
var listPythonDirectories = sync.OnceValue(func() []string {
	const script = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"
	output, _ := exec.Command("python3", "-I", "-c", script).Output()
	return strings.Split(string(output), "\n")
})

func findLibraryFiles(root, file string) (paths []string) {
	if root == systemSearch {
		return []string{file}
	}
	for _, directory := range []string{"lib64", "lib", "targets/*/lib", "lib/python3*/site-packages/nvidia/*/lib", "nvidia/*/lib"} {
		matches, _ := fs.Glob(os.DirFS(root), directory+"/"+file) // the pattern is well formed
		for _, match := range matches {
			paths = append(paths, filepath.Join(root, match))
		}
	}
	return paths
}
