package cuda

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestLibrarySearchPaths(t *testing.T) {
	for _, c := range []struct{ variable, file string }{
		{"CUDA_HOME", "lib64/libnvrtc.so.12"},
		{"CUDA_PATH", "targets/x86_64-linux/lib/libnvrtc.so.11.2"},
		{"CONDA_PREFIX", "lib/libnvrtc.so.13"},
		{"VIRTUAL_ENV", "lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"},
		{"VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13"},
	} {
		t.Run(c.file, func(t *testing.T) {
			root := filepath.Join(t.TempDir(), "with [brackets]")
			path := filepath.Join(root, c.file)
			if err := os.MkdirAll(path, 0o700); err != nil {
				t.Fatal(err)
			}
			t.Setenv(c.variable, root)
			if found := slices.Collect(listLibraryPaths("nvrtc", 13)); !slices.Contains(found, path) {
				t.Errorf("found only %v", found)
			}
			if tooNew := filepath.Ext(
				path,
			) == ".13"; slices.Contains(
				slices.Collect(listLibraryPaths("nvrtc", 12)),
				path,
			) == tooNew {
				t.Error("a driver for CUDA 12 must take exactly the versions up to 12")
			}
		})
	}
}
