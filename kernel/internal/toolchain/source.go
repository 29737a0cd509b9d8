package toolchain

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/decodelab/decodelab/internal/diskcache"
)

// maxCacheAge is how long the source of another build stays in the cache without being used.
const maxCacheAge = 14 * 24 * time.Hour

// extractSource returns a directory in the user's cache that contains module.
func extractSource(module fs.FS) (string, error) {
	root, err := diskcache.Directory("toolkit")
	if err != nil {
		return "", err
	}
	digest, err := hashSource(module)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, digest)
	if diskcache.Touch(dir) == nil {
		return dir, nil
	}

	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", err
	}
	diskcache.Prune(root, maxCacheAge)
	staging, err := os.MkdirTemp(root, "staging")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	if err := os.CopyFS(staging, module); err != nil {
		return "", err
	}
	err = os.Rename(staging, dir)
	if err != nil && !errors.Is(err, fs.ErrExist) { // another kernel may have extracted it concurrently
		return "", err
	}
	return dir, nil
}

func hashSource(module fs.FS) (string, error) {
	hash := sha256.New()
	fmt.Fprintln(hash, runtime.Version())
	err := fs.WalkDir(module, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(module, path)
		fmt.Fprintln(hash, path, len(content))
		hash.Write(content)
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)[:8]), err
}
