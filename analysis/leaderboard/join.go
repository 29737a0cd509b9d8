package leaderboard

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/frame"
)

const (
	modelKey    = "model_key"
	scoreColumn = "open_llm_score"
)

var nameSeparators = strings.NewReplacer("_", "-", " ", "-")

// Name normalizes a model's name for matching. It ignores letter case, a URL's scheme and host, and
// the difference between underscores and hyphens.
func Name(model string) string {
	name := strings.ToLower(strings.Trim(model, " \t/*"))
	if _, rest, isURL := strings.Cut(name, "://"); isURL {
		_, name, _ = strings.Cut(rest, "/")
	}
	return nameSeparators.Replace(name)
}

func addModelKey(table frame.Frame) frame.Frame {
	keys := table.Select("model").Distinct().With(modelKey, func(row map[string]any) any {
		if row["model"] == nil {
			return nil
		}
		return Name(fmt.Sprint(row["model"]))
	})
	if err := keys.Err(); err != nil {
		return frame.Failed(err)
	}
	return table.LeftJoin(keys, "model")
}

// Tidy keeps one row for each hardware, experiment and model, ordered by their names. Among
// duplicates it prefers the highest score, then a known architecture, then the first row.
func Tidy(board frame.Frame) frame.Frame {
	board = addModelKey(board)
	if board.Err() != nil {
		return board
	}
	identity := filterPresent(board, modelKey, "hardware", "experiment")
	preference := filterPresent(board, "-"+scoreColumn, "architecture")
	return board.Sort(slices.Concat(identity, preference)...).Distinct(identity...).Drop(modelKey)
}

// Best keeps each model's fastest row on each hardware, fastest first.
func Best(table frame.Frame) frame.Frame {
	return addModelKey(table).Where(decodeRate, ">", 0).Sort("-"+decodeRate).Distinct(modelKey, "hardware").Drop(modelKey)
}

// Joined is a join together with the rows that it omitted.
type Joined struct {
	frame.Frame
	// Unmatched has the rows of either side that have no match, with the reason.
	Unmatched frame.Frame
}

// Scores sets each row's open_llm_score to its model's score in scores. A name without an owner
// matches if only one owner has a model of that name.
func Scores(table, scores frame.Frame) Joined {
	table = addModelKey(table)
	scores = addModelKey(scores).Where(scoreColumn, ">=", 0).Sort("-"+scoreColumn).
		Distinct(modelKey).Select(modelKey, scoreColumn).Sort(modelKey)
	if err := cmp.Or(table.Err(), scores.Err()); err != nil {
		return Joined{frame.Failed(err), frame.Failed(err)}
	}
	namesByBase := map[string][]string{}
	for _, row := range scores.Rows() {
		name := fmt.Sprint(row[modelKey])
		namesByBase[path.Base(name)] = append(namesByBase[path.Base(name)], name)
	}
	resolveOwner := func(row map[string]any) any {
		name, _ := row[modelKey].(string)
		candidates := namesByBase[path.Base(name)]
		if len(candidates) == 1 && (path.Dir(name) == "." || path.Dir(candidates[0]) == ".") {
			return candidates[0]
		}
		return row[modelKey]
	}
	explainNoScore := func(row map[string]any) any {
		if candidates := namesByBase[path.Base(fmt.Sprint(row[modelKey]))]; candidates != nil {
			return "scored only as " + strings.Join(candidates, ", ")
		}
		return "the model has no score"
	}
	joined := table.Drop(filterPresent(table, scoreColumn)...).With(modelKey, resolveOwner).LeftJoin(scores, modelKey)
	return Joined{
		Frame:     joined.Query("open_llm_score != nil").Drop(modelKey),
		Unmatched: joined.Query("open_llm_score == nil").With("reason", explainNoScore).Drop(modelKey, scoreColumn),
	}
}

// Across pairs the same experiment and model on two boards. The second board's columns end in
// _right, and speedup is its decode speed divided by the first's.
func Across(first, second frame.Frame) Joined {
	columns := []string{modelKey, "experiment", "hardware", decodeRate, "prefill_s", "memory_mb"}
	first, second = addModelKey(Tidy(first)), addModelKey(Tidy(second))
	joined := first.Select(append([]string{"model"}, columns...)...).
		Join(second.Select(columns...), modelKey, "experiment").
		Eval("speedup = decode_tokens_per_s > 0 ? decode_tokens_per_s_right / decode_tokens_per_s : nil")
	return Joined{joined.Drop(modelKey), frame.Concat(findUnmatched(first, second), findUnmatched(second, first))}
}

func findUnmatched(board, other frame.Frame) frame.Frame {
	models := other.Select(modelKey).Distinct().Eval("has_model = true")
	experiments := other.Select(modelKey, "experiment").Distinct().Eval("has_experiment = true")
	return board.LeftJoin(models, modelKey).LeftJoin(experiments, modelKey, "experiment").Query("!has_experiment").
		Eval(`reason = has_model ? "the other board has the model, but not this experiment" : "the other board lacks the model"`).
		Select("model", "experiment", "hardware", "reason")
}
