package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench/internal/redact"
)

// Workload is the shape of a request: a prompt length and a number of new tokens for each row.
type Workload struct {
	Name         string `json:"name"`
	PromptTokens []int  `json:"prompt_tokens"`
	NewTokens    []int  `json:"new_tokens"`
	// These, if set, override every arm's settings. A workload that overrides the difference
	// between the arms is a control.
	Model    string `json:"model,omitempty"`
	Device   string `json:"device,omitempty"`
	DType    string `json:"dtype,omitempty"`
	ChunkCap int    `json:"chunk_cap,omitempty"`
	// ModelName is Model's name in the results. The default is Model without its directory.
	ModelName string `json:"model_name,omitempty"`
	// StopAtEOS lets a row end before it has NewTokens tokens.
	StopAtEOS bool `json:"stop_at_eos,omitempty"`
	// These are as in engine.Request.
	Temperature float64 `json:"temperature,omitempty"`
	TopK        int     `json:"top_k,omitempty"`
	TopP        float64 `json:"top_p,omitempty"`
	// Load, with one concurrency or rate, is the traffic for a Server. Load.Plan sets it.
	Load *Load `json:"load,omitempty"`
}

// Uniform returns a workload whose rows all have the same lengths.
func Uniform(name string, batch, promptTokens, newTokens int) Workload {
	rowCount := min(max(batch, 0), engine.MaxRows+1) // an invalid batch stays invalid, and is rejected when run
	return Workload{
		Name:         name,
		PromptTokens: slices.Repeat([]int{promptTokens}, rowCount),
		NewTokens:    slices.Repeat([]int{newTokens}, rowCount),
	}
}

func (w Workload) validate() error {
	if w.Load != nil {
		return w.Load.validate()
	}
	if len(w.PromptTokens) < 1 || len(w.PromptTokens) > engine.MaxRows {
		return fmt.Errorf("the batch must have between 1 and %d rows", engine.MaxRows)
	}
	if len(w.PromptTokens) != len(w.NewTokens) {
		return fmt.Errorf("PromptTokens has %d entries, and NewTokens has %d", len(w.PromptTokens), len(w.NewTokens))
	}
	return nil
}

// profile identifies the workload in the results. One without a Name is identified by its shape.
func (w Workload) profile() analysis.Profile {
	profile := analysis.Profile{
		"case":      w.Name,
		"model":     cmp.Or(w.ModelName, redact.ModelPath(w.Model)),
		"device":    w.Device,
		"dtype":     w.DType,
		"chunk_cap": w.ChunkCap,
	}
	maps.DeleteFunc(profile, func(_ string, value any) bool { return value == "" || value == 0 })
	if w.Load != nil {
		maps.Copy(profile, w.Load.profile())
		return profile
	}
	profile["batch"] = len(w.PromptTokens)
	if w.Name == "" && len(w.PromptTokens) > 0 {
		profile["context"] = slices.Max(w.PromptTokens)
	}
	return profile
}

func (w Workload) configure(c engine.Config) engine.Config {
	c.Model = cmp.Or(w.Model, c.Model)
	c.Device = cmp.Or(w.Device, c.Device)
	c.DType = cmp.Or(w.DType, c.DType)
	c.ChunkCap = cmp.Or(w.ChunkCap, c.ChunkCap)
	return c
}

// Request builds the Metal evidence's seeds and prompts: BOS, then the bytes of lower-case letters.
func (w Workload) Request(m *engine.Model) (engine.Request, error) {
	request := engine.Request{IgnoreEOS: !w.StopAtEOS, Temperature: w.Temperature, TopK: w.TopK, TopP: w.TopP}
	info := m.Info()
	if w.Model != "" && w.Model != info.Model {
		return request, fmt.Errorf("workload %q is for the model %s, not %s", w.Name, w.Model, info.Model)
	}
	if err := w.checkIsBatch(); err != nil {
		return request, err
	}
	for r, length := range w.PromptTokens {
		if length < 0 || length > info.Context {
			return request, fmt.Errorf("a prompt of %d tokens does not fit the model's context of %d", length, info.Context)
		}
		prompt := make([]int, length)
		for i := range prompt {
			prompt[i] = 'a' + (37*i+11*r+5)%26
			if i == 0 {
				prompt[i] = m.BOS()
			}
			prompt[i] %= info.Vocab // a test model's vocabulary may be smaller
		}
		row := engine.Row{PromptIDs: prompt, MaxNewTokens: w.NewTokens[r], Seed: uint64(7301 + 101*r)}
		request.Rows = append(request.Rows, row)
	}
	return request, nil
}

// checkIsBatch rejects a Load that has no equivalent batch.
func (w Workload) checkIsBatch() error {
	if w.Load != nil && len(w.PromptTokens) == 0 {
		return fmt.Errorf("workload {%s} requires a Server; other arms need a concurrency and fixed lengths", w.profile())
	}
	return nil
}
