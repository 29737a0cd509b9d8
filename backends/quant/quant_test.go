package quant

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"testing"
)

func TestFakeQuantizeMatchesPyTorchAndLlamaCpp(t *testing.T) {
	var expected map[string][]float32
	data, err := os.ReadFile("testdata/rounded.json")
	if err := cmp.Or(err, json.Unmarshal(data, &expected)); err != nil || len(expected["f32"]) == 0 {
		t.Fatal("testdata/rounded.json has no f32 row: ", err)
	}
	for _, dtype := range []DType{F16, BF16, Q8, Q4} {
		row := slices.Clone(expected["f32"])
		dtype.FakeQuantize(row)
		if !slices.Equal(row, expected[dtype.String()]) {
			t.Errorf("%v:\n     got %v\nexpected %v", dtype, row, expected[dtype.String()])
		}
	}
}

func TestBlockBytesMatchGGML(t *testing.T) {
	for dtype, expected := range map[DType]int{F32: 128, F16: 64, BF16: 64, Q8: 34, Q4: 18} {
		if got := dtype.BlockBytes(); got != expected {
			t.Errorf("%v: got %d bytes, expected %d", dtype, got, expected)
		}
	}
}
