package export

import (
	"fmt"
	"io"
	"strings"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

var leaderboardColumns = []string{
	"Experiment 🧪", "Model 🤗", "Prefill (s)", "Per Token (s)", "Decode (tokens/s)", "Energy (tokens/kWh)",
	"Memory (MB)", "Backend 🏭", "Precision 📥", "Quantization 🗜️", "Attention 👁️", "Kernel ⚛️", "Architecture 🏛️",
	"End-to-End (s)", "Open LLM Score (%)", "Params (B)",
}

// WriteLeaderboard writes rows of the LLM-Perf leaderboard's CSV.
func WriteLeaderboard(w io.Writer, processes []*schema.Process) error {
	configurations, err := listConfigurations(processes)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, c := range configurations {
		setup := c[0].Setup
		if setup.Batch != schema.LeaderboardBatch || setup.PromptTokens != schema.LeaderboardPromptTokens ||
			setup.NewTokens != schema.LeaderboardNewTokens || c.measure(schema.Time) == nil {
			return fmt.Errorf("profile {%s} is not the leaderboard's workload: whole requests at batch %d, "+
				"with %d tokens of prompt and %d new ones",
				c[0].Profile, schema.LeaderboardBatch, schema.LeaderboardPromptTokens, schema.LeaderboardNewTokens)
		}
		quantization := setup.Quantization
		if quantization == "none" {
			quantization = "Unquantized"
		}
		experiment := strings.Trim(strings.Join([]string{setup.DType, setup.Device, string(c[0].Arm)}, "-"), "-")
		memoryMB := float64(schema.PoolResources(c).DeviceBytes) / 1e6
		rows = append(rows, []any{
			experiment, setup.Model, c.measure(schema.PrefillTime), c.measure(schema.PerToken), c.measure(schema.Decode),
			schema.NilIfZero(c[0].TokensPerKWh()), schema.NilIfZero(memoryMB), setup.Tool,
			schema.NilIfZero(torchDTypes[setup.DType]), schema.NilIfZero(quantization), nil, nil, nil,
			c.measure(schema.Time), nil, nil,
		})
	}
	return frame.New(leaderboardColumns, rows).WriteCSV(w)
}
