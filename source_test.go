package decodelab

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const regenerateAdvice = "run: go run ./cmd/embedgen"

func TestSourceContainsEveryBuildInput(t *testing.T) {
	const format = `{{range .GoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .SFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{.}}
{{end}}`
	listing, err := exec.Command("go", "list", "-f", format, "./analysis/...", "./backends/...", "./cmd/worker",
		"./datasets/...", "./engine/...", "./internal/...", "./kernel/...").Output()
	if err != nil || len(listing) == 0 {
		t.Fatal("go list: ", err)
	}
	root, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		file, err := filepath.Rel(root, strings.TrimSpace(line))
		if err != nil || strings.HasSuffix(file, "_test.go") {
			continue
		}
		if _, err := fs.Stat(Source, file); err != nil {
			t.Errorf("%s is not embedded; %s", file, regenerateAdvice)
		}
	}
}

func TestSourceContainsNoTestsOrFixtures(t *testing.T) {
	err := fs.WalkDir(Source, ".", func(file string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(file, "_test.go") || strings.HasSuffix(file, "/testdata") {
			t.Errorf("%s is embedded; %s", file, regenerateAdvice)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
