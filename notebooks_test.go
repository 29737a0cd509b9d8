package decodelab

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"strings"
	"testing"
)

// Users point the notebooks' path variables at their own files, so no cell may overwrite or
// delete a file. Run files are append-only, and are not matched.
var destructiveCall = regexp.MustCompile(
	`\bos\.(WriteFile|Create|OpenFile|Remove|RemoveAll|Rename|Truncate)\b|\.Save\(|(?m)^\s*(!|%%writefile|%%script)`)

func TestNotebooksDoNotOverwriteOrDeleteFiles(t *testing.T) {
	paths, err := fs.Glob(Examples, "notebooks/*.ipynb")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d notebooks, error %v", len(paths), err)
	}
	for _, path := range paths {
		content, err := Examples.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var notebook struct {
			Cells []struct {
				Type   string   `json:"cell_type"`
				Source []string `json:"source"`
			}
		}
		if err := json.Unmarshal(content, &notebook); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		for index, cell := range notebook.Cells {
			call := destructiveCall.FindString(strings.Join(cell.Source, ""))
			if cell.Type == "code" && call != "" {
				t.Errorf("%s: cell %d contains %q", path, index, call)
			}
		}
	}
}
