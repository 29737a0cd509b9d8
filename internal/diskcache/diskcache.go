// Package diskcache manages decodelab's directories in the user's cache. An entry's
// modification time is the time of its last use.
package diskcache

import (
	"os"
	"path/filepath"
	"time"
)

// Directory returns the path of the cache called name. It does not create the directory.
func Directory(name string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(root, "decodelab", name), nil
}

// Touch marks the entry at path as used now. It returns an error if the entry does not exist.
func Touch(path string) error {
	now := time.Now()
	return os.Chtimes(path, now, now)
}

// Prune removes the files and subdirectories of directory that were last used more than maxAge ago.
// It only frees disk space, so it ignores errors.
func Prune(directory string, maxAge time.Duration) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > maxAge {
			_ = os.RemoveAll(filepath.Join(directory, entry.Name()))
		}
	}
}
