// Package leaderboard deduplicates and joins published results, and ranks your runs among them.
package leaderboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
)

const decodeRate = "decode_tokens_per_s"

// Place ranks each configuration in runs, an *analysis.Runs or *analysis.Results, among the board's
// rows, fastest first. Of the board it keeps each model's fastest row on each hardware, and the
// fastest row that matches one of the user's in model, dtype and quantization.
//
// The user's rows have ours set, and these columns:
//
//	board_tokens_per_s  the decode speed of the matching row
//	share_of_board      the user's decode speed divided by that
//	differs             how the workload differs from the leaderboard's; board rows have it too
func Place(runs interface{ Table() frame.Frame }, board frame.Frame) (frame.Frame, error) {
	userRows := addModelKey(runs.Table().Where(decodeRate, ">", 0).Eval(`quantization = quantization ?? "none"`))
	board = addModelKey(board).Where(decodeRate, ">", 0).Sort("-" + decodeRate)
	if err := cmp.Or(userRows.Err(), board.Err()); err != nil {
		return frame.Failed(err), err
	}
	if userRows.Len() == 0 {
		err := errors.New("the runs have no decode speed, which takes at least two new tokens, timed separately from the prefill")
		return frame.Failed(err), err
	}

	matchColumns := []string{modelKey, "dtype", "quantization"}
	matchingRows := board.Join(userRows.Select(matchColumns...).Distinct(), matchColumns...).
		Distinct(append(matchColumns, "hardware")...)
	leaderboardRows := frame.Concat(matchingRows, board.Distinct(modelKey, "hardware")).Distinct().Eval("ours = false")
	if board.Has("batch") {
		leaderboardRows = addWorkloadDifferences(leaderboardRows)
	}
	referenceRows := matchingRows.Distinct(matchColumns...).Select(append(matchColumns, decodeRate)...).
		Rename(decodeRate, "board_tokens_per_s")
	userRows = addWorkloadDifferences(userRows.LeftJoin(referenceRows, matchColumns...)).
		Eval("share_of_board = decode_tokens_per_s / board_tokens_per_s", "ours = true")

	ranked := frame.Concat(userRows, leaderboardRows).Sort("-"+decodeRate).Rank("-"+decodeRate).
		Select("rank", "ours", "model", "hardware", "threads", "dtype", "quantization", decodeRate, "prefill_s",
			"board_tokens_per_s", "share_of_board", "differs", "profile", "arm", "source")
	return ranked, ranked.Err()
}

var boardWorkload = []struct {
	column string
	value  int
}{
	{"batch", analysis.LeaderboardBatch},
	{"prompt_tokens", analysis.LeaderboardPromptTokens},
	{"new_tokens", analysis.LeaderboardNewTokens},
}

func addWorkloadDifferences(table frame.Frame) frame.Frame {
	return table.With("differs", func(row map[string]any) any {
		var differences []string
		for _, expected := range boardWorkload {
			if actual := row[expected.column]; actual == nil {
				differences = append(differences, "mixed "+expected.column)
			} else if frame.Number(actual) != float64(expected.value) {
				differences = append(differences, fmt.Sprintf("%s %v, not %d", expected.column, actual, expected.value))
			}
		}
		return strings.Join(differences, "; ")
	}).Eval(`differs = differs == "" ? nil : differs`)
}

// filterPresent keeps the names, or Sort keys, of the columns that a valid table has.
func filterPresent(table frame.Frame, names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !table.Has(strings.TrimPrefix(name, "-")) })
}
