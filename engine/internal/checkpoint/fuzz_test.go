package checkpoint

import (
	"os"
	"path/filepath"
	"testing"
)

const checkpoints = "../../testdata/checkpoints/"

func readAll(t testing.TB, path string) []byte {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// FuzzConfig asserts that a configuration is rejected, or describes tensors that could exist.
func FuzzConfig(f *testing.F) {
	paths, _ := filepath.Glob(checkpoints + "*/*config.json")
	for _, path := range paths {
		f.Add(readAll(f, path))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := parseConfig(text)
		if err != nil {
			return
		}
		a := c.Architecture
		for _, tensor := range a.Tensors() {
			if rows, cols := a.Shape(tensor); rows < 1 || cols < 1 || a.SlidingWindow(tensor.Layer) < 1 {
				t.Fatalf("%+v is %d by %d", tensor, rows, cols)
			}
		}
		if a.NumHeads%a.NumKVHeads != 0 || 2*len(a.RopeInvFreq) > a.HeadDim || a.ParameterCount() < 1 {
			t.Errorf("got %+v", a)
		}
	})
}

// FuzzWeights overwrites a part of a safetensors file. If that is accepted, every tensor can be read.
func FuzzWeights(f *testing.F) {
	original := readAll(f, checkpoints+"gpt2/model.safetensors")
	config := readAll(f, checkpoints+"gpt2/config.json")
	dir := f.TempDir()
	f.Add(uint16(0), []byte{0xff, 0xff, 0xff, 0xff, 0xff})
	f.Add(uint16(120), []byte("99"))
	f.Fuzz(func(t *testing.T, offset uint16, patch []byte) {
		weights := append([]byte(nil), original...)
		copy(weights[offset%3000:], patch)
		for name, content := range map[string][]byte{"config.json": config, singleFile: weights} {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		c, err := Open(t.Context(), dir, false)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		if c.Fetch() == nil {
			for _, tensor := range c.Architecture.Tensors() {
				rows, cols := c.Architecture.Shape(tensor)
				c.Weights.Read(tensor, 0, make([]float32, rows*cols))
			}
		}
	})
}
