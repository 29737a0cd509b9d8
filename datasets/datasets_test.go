package datasets

import (
	"encoding/json"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/decodelab/decodelab/analysis"
)

func TestEmbeddedFilesAreJSON(t *testing.T) {
	for _, file := range []analysis.File{MetalEvidence(), GemmaReport(), OptimumReport(), LogitSelection()} {
		var document map[string]any
		if err := json.Unmarshal(file.Text, &document); err != nil || len(document) == 0 {
			t.Errorf("%s: %d keys, error %v", file.Name, len(document), err)
		}
	}
}

// The expected values are pandas'.
func TestLeaderboard(t *testing.T) {
	board := Leaderboard()
	total := floats.Sum(must(board.Floats("decode_tokens_per_s")))
	if board.Len() != 488 || board.Distinct("experiment", "model").Len() != 455 || math.Abs(total-13240.838) > 1e-6 {
		t.Errorf("%d rows, whose rates add up to %v", board.Len(), total)
	}
	if unknown := board.Len() - board.Where("architecture", ">", "").Len(); unknown != 79 {
		t.Errorf("%d rows have no architecture", unknown)
	}
	gpt2 := board.Where("model", "==", "openai-community/gpt2").Rows()[0]
	for column, expected := range map[string]any{"hardware": "1xA100", "dtype": "f16", "quantization": "none",
		"prefill_s": 0.007, "prompt_tokens": 256} {
		if gpt2[column] != expected {
			t.Errorf("GPT-2's %s is %v, expected %v", column, gpt2[column], expected)
		}
	}
}
