package schema

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// The values of Setup.Timed that select a comparison's metrics.
const (
	TimedRequest = "request"
	TimedPrefill = "prefill"
	TimedDecode  = "decode"
	TimedServing = "serving"
)

// The workload of every row of the LLM-Perf leaderboard, run on random weights.
const (
	LeaderboardBatch        = 1
	LeaderboardPromptTokens = 256
	LeaderboardNewTokens    = 64
)

// Setup is what was run, and where. A zero field is unknown, or differs between the sequences
// of the batch.
type Setup struct {
	Tool         string `json:"tool,omitempty"`
	Timed        string `json:"timed,omitempty"` // what Call.Seconds covers, such as "request" or "decode"
	Model        string `json:"model,omitempty"`
	Weights      string `json:"weights,omitempty"` // "random" in a run with dummy weights
	Hardware     string `json:"hardware,omitempty"`
	Device       string `json:"device,omitempty"`
	Threads      int    `json:"threads,omitempty"`
	DType        string `json:"dtype,omitempty"`
	Quantization string `json:"quantization,omitempty"` // "none", or the tool's name for it
	Decode       string `json:"decode,omitempty"`       // "resident" or "stepwise", and any variant
	ChunkCap     int    `json:"chunk_cap,omitempty"`
	GPUFeatures  string `json:"gpu_features,omitempty"` // the GPU back end's optional paths that were in use
	Batch        int    `json:"batch,omitempty"`
	PromptTokens int    `json:"prompt_tokens,omitempty"` // of each sequence
	NewTokens    int    `json:"new_tokens,omitempty"`    // of each sequence
	Context      int    `json:"context,omitempty"`       // tokens in the KV cache before the test
}

// WithRows fills in the workload from each sequence's prompt length and max new tokens.
func (s Setup) WithRows(promptTokens, newTokens []int) Setup {
	uniformValue := func(values []int) int {
		if len(values) == 0 || slices.Min(values) != slices.Max(values) {
			return 0
		}
		return values[0]
	}
	s.Batch = len(promptTokens)
	s.PromptTokens = uniformValue(promptTokens)
	s.NewTokens = uniformValue(newTokens)
	return s
}

// WorkloadProfile is the profile for a tool that does not name its cases.
func (s Setup) WorkloadProfile() Profile {
	profile := Profile{"batch": s.Batch, "prompt": s.PromptTokens, "new": s.NewTokens}
	maps.DeleteFunc(profile, func(_ string, value any) bool { return value == 0 })
	return profile
}

// HasSameSize reports whether no workload dimension that both setups state differs.
func (s Setup) HasSameSize(other Setup) bool {
	matches := func(a, b int) bool { return a == b || a == 0 || b == 0 }
	return matches(s.Batch, other.Batch) && matches(s.PromptTokens, other.PromptTokens) &&
		matches(s.NewTokens, other.NewTokens)
}

// SetupColumns are the names of Setup.Cells.
var SetupColumns = []string{
	"tool", "timed", "model", "weights", "hardware", "device", "threads", "dtype", "quantization", "decode",
	"chunk_cap", "gpu_features", "batch", "prompt_tokens", "new_tokens", "context",
}

// Cells returns the fields in the order of SetupColumns, with nil for a zero field.
func (s Setup) Cells() []any {
	return []any{
		NilIfZero(s.Tool), NilIfZero(s.Timed), NilIfZero(s.Model), NilIfZero(s.Weights), NilIfZero(s.Hardware),
		NilIfZero(s.Device), NilIfZero(s.Threads), NilIfZero(s.DType), NilIfZero(s.Quantization), NilIfZero(s.Decode),
		NilIfZero(s.ChunkCap), NilIfZero(s.GPUFeatures),
		NilIfZero(s.Batch), NilIfZero(s.PromptTokens), NilIfZero(s.NewTokens),
		NilIfZero(s.Context),
	}
}

// DigestIDs computes Process.IDs from the tokens of each sequence.
func DigestIDs(rows [][]int) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, rows)))
}
