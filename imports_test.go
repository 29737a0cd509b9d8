package decodelab

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/internal/buildinfo"
)

func TestImportDirection(t *testing.T) {
	const modulePrefix = buildinfo.ModulePath + "/"
	// Any package may also import from its own top-level directory and from internal.
	allowedByDirectory := map[string][]string{
		"datasets":     {"analysis"},
		"engine":       {"backends"},
		"engine/bench": {"analysis"},
	}
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`,
		"./analysis/...", "./backends/...", "./datasets/...", "./engine/...", "./internal/...", "./kernel/...").Output()
	if err != nil || len(listing) == 0 {
		t.Fatal("go list: ", err)
	}
	topDirectory := func(importPath string) string {
		return strings.Split(strings.TrimPrefix(importPath, modulePrefix), "/")[0]
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		importer := paths[0]
		allowed := []string{"internal", topDirectory(importer)}
		for directory, targets := range allowedByDirectory {
			if strings.HasPrefix(importer+"/", modulePrefix+directory+"/") {
				allowed = append(allowed, targets...)
			}
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, modulePrefix) && !slices.Contains(allowed, topDirectory(imported)) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}
