package leaderboard_test

import (
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/leaderboard"
	"github.com/decodelab/decodelab/datasets"
)

func TestPlace(t *testing.T) {
	runs := &analysis.Runs{Processes: []analysis.Process{{
		Setup: analysis.Setup{Model: "facebook/opt-125m", Hardware: "mine", DType: "f32", Batch: 1, PromptTokens: 8, NewTokens: 64},
		Calls: []analysis.Call{{Seconds: 2, DecodeSeconds: 1, DecodeTokens: 160}},
	}}}
	placed, err := leaderboard.Place(runs, datasets.Leaderboard())
	if err != nil || placed.Len() != 45+2 { // each model's best, the matching row, and the user's
		t.Fatalf("%d rows, error %v", placed.Len(), err)
	}
	// The board's best is that model in f16 at 169.275 tokens/s, and its f32 row has 151.239.
	const boardRate = 151.239
	rows := placed.Rows()
	for column, expected := range map[string]any{
		"ours": true, "rank": 2, "hardware": "mine", "share_of_board": 160 / boardRate, "differs": "prompt_tokens 8, not 256",
	} {
		if rows[1][column] != expected {
			t.Errorf("%s is %v, expected %v", column, rows[1][column], expected)
		}
	}
	if rows[0]["decode_tokens_per_s"] != 169.275 || rows[2]["decode_tokens_per_s"] != boardRate {
		t.Errorf("its neighbors are %v and %v", rows[0], rows[2])
	}

	runs.Processes[0].Calls[0].DecodeTokens = 0
	if _, err := leaderboard.Place(runs, datasets.Leaderboard()); err == nil {
		t.Error("a run with no decode speed was placed")
	}
}

func parseCSV(text string) frame.Frame {
	return frame.ReadCSV(strings.NewReader(strings.ReplaceAll(text, " ", "\n")))
}

func TestOperations(t *testing.T) {
	const header = "model,experiment,hardware,decode_tokens_per_s,open_llm_score,prefill_s,memory_mb,batch "
	first := parseCSV(header + "o/A_1,x,g,10,50,1,1,1 o/a-1,x,g,10,60,1,1,1 " +
		"o/A_1,y,g,30,40,1,1,1 o/b,x,g,20,30,1,1,2 p/c,x,g,30,40,1,1,1 d,x,g,5,70,1,1,1")
	second := parseCSV(header + "o/a-1,x,h,25,,1,1,1 o/z,x,h,1,,1,1,1")
	scored := leaderboard.Scores(leaderboard.Best(first), parseCSV("model,open_llm_score https://hub.example/O/A-1,1 o/a_1,2 q/c,3 r/d,4"))
	across := leaderboard.Across(first.Head(4), second)
	for name, c := range map[string]struct {
		actual   frame.Frame
		expected string
	}{
		"tidy":     {leaderboard.Tidy(first).Where("decode_tokens_per_s", "==", 10).Select("open_llm_score"), "60"},
		"best":     {leaderboard.Best(first).Select("model", "experiment"), "o/A_1,y p/c,x o/b,x d,x"},
		"scores":   {scored.Select("model", "open_llm_score"), "o/A_1,2 d,4"},
		"unscored": {scored.Unmatched.Select("model", "reason"), "p/c,scored only as q/c o/b,the model has no score"},
		"across":   {across.Select("model", "hardware_right", "speedup"), "o/a-1,h,2.5"},
		"one board": {
			across.Unmatched.Select("model", "reason"),
			`o/A_1,"the other board has the model, but not this experiment" ` +
				"o/b,the other board lacks the model o/z,the other board lacks the model",
		},
		"pareto":     {leaderboard.Pareto(first, "decode_tokens_per_s", "open_llm_score").Select("model"), "o/A_1 p/c o/a-1 d"},
		"least":      {leaderboard.Pareto(first, "decode_tokens_per_s", "-open_llm_score").Select("model"), "o/A_1 p/c o/b"},
		"expression": {leaderboard.AddRoofline(first.Where("model", "==", "o/b"), "5e9 * memory_mb", 100).Select("share_of_roofline"), "0.5"},
		"roofline":   {leaderboard.Roofline(first.Where("model", "==", "o/b"), func(map[string]any) float64 { return 5e9 }, 100).Select("share_of_roofline"), "0.5"},
	} {
		var text strings.Builder
		err := c.actual.WriteCSV(&text)
		_, rows, _ := strings.Cut(strings.TrimSpace(text.String()), "\n")
		if actual := strings.ReplaceAll(rows, "\n", " "); actual != c.expected {
			t.Errorf("%s: error %v\n actual %s\nwant %s", name, err, actual, c.expected)
		}
	}
}
