package diskcache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"
)

func TestPruneRemovesOnlyUnusedEntries(t *testing.T) {
	directory := t.TempDir()
	entries := fstest.MapFS{"recent": {}, "touched": {}, "unused": {}, "unused-directory/file": {}}
	if err := os.CopyFS(directory, entries); err != nil {
		t.Fatal(err)
	}
	twoDaysAgo := time.Now().Add(-48 * time.Hour)
	for _, name := range []string{"touched", "unused", "unused-directory"} {
		if err := os.Chtimes(filepath.Join(directory, name), twoDaysAgo, twoDaysAgo); err != nil {
			t.Fatal(err)
		}
	}
	if err := Touch(filepath.Join(directory, "touched")); err != nil {
		t.Fatal(err)
	}

	Prune(directory, 24*time.Hour)

	remaining, err := fs.Glob(os.DirFS(directory), "*")
	expected := []string{"recent", "touched"}
	if err != nil || !slices.Equal(remaining, expected) {
		t.Errorf("remaining entries are %v (error %v); expected %v", remaining, err, expected)
	}
}
