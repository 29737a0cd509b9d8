// Package atomicfile replaces files so that a failed write leaves the old content in place.
package atomicfile

import (
	"fmt"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write is os.WriteFile through a temporary file and a rename. It follows a symbolic link, and
// keeps an existing file's permissions.
func Write(path string, content []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path // a new file
	}
	if err := renameio.WriteFile(target, content, 0o666, renameio.WithTempDir(filepath.Dir(target))); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
