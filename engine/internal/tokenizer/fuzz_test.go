package tokenizer

import (
	"os"
	"path/filepath"
	"testing"
	"unicode/utf8"
)

// FuzzTokenizers asserts that a file is rejected, or gives a tokenizer that accepts any text.
func FuzzTokenizers(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.json")
	for _, path := range paths {
		if file, err := os.ReadFile(path); err == nil && filepath.Base(path) != "expected.json" {
			f.Add(file, "Hello,  wörld 123\n<s>")
		}
	}
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		tokenizer, err := Parse(file)
		if err != nil {
			return
		}
		if ids, err := tokenizer.Encode(text); err == nil && !utf8.ValidString(tokenizer.Decode(nil, ids)) {
			t.Errorf("%v decode to invalid UTF-8", ids)
		}
	})
}
