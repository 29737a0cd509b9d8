package engine

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// MaxRows is the largest batch of a request.
const MaxRows = 4096

// Request is a batch of prompts to continue. Ties go to the lowest id.
type Request struct {
	Rows []Row
	// Temperature divides the logits before sampling. At 0 decode is greedy.
	Temperature float64
	// TopK keeps the k most probable tokens; TopP then keeps the smallest set with that fraction
	// of the remaining probability mass. 0 disables either filter.
	TopK int
	TopP float64
	// Logits requests Output.Logits, which makes the request stepwise.
	Logits bool
	// IgnoreEOS makes every row generate MaxNewTokens tokens, as benchmarks need.
	IgnoreEOS bool
	// OnTokens, if set, receives each row's new ids after every chunk.
	OnTokens func(row int, ids []int)
	// OnText is the same for their text. It never splits a character.
	OnText func(row int, text string)
}

// Row is one sequence of the batch, with its prompt as text or as ids. An empty prompt becomes BOS.
type Row struct {
	Prompt    string
	PromptIDs []int
	// MaxNewTokens limits the generated tokens. The row ends earlier if it generates EOS.
	MaxNewTokens int
	// Seed and the position alone determine the row's random numbers.
	Seed uint64
}

// Result is the response to a Request.
type Result struct {
	Rows     []Output `json:"rows"`
	Counters Counters `json:"counters"`
	Device   string   `json:"device"`
	// Bytes is the device memory that the request used in addition to the model.
	Bytes int64 `json:"bytes"`
	// Prefill is the time until every row has its first token, and Decode the rest.
	Prefill time.Duration `json:"prefill_ns"`
	Decode  time.Duration `json:"decode_ns"`
	// ChunkTimes has the time at which the host saw the end of each chunk.
	ChunkTimes []ChunkTime `json:"-"`
}

// ChunkTime records that the longest row had Tokens new tokens at Elapsed since the start of the request.
type ChunkTime struct {
	Tokens  int
	Elapsed time.Duration
}

// Output is the continuation of one Row.
type Output struct {
	PromptIDs []int  `json:"prompt_ids"`
	IDs       []int  `json:"ids"`  // with the EOS, if one ended the row
	Text      string `json:"text"` // without special tokens; empty if the model has no tokenizer
	// Position counts the tokens in the KV cache, which excludes the last generated one.
	Position int `json:"position"`
	// Logits are those from which each id was sampled, if Request.Logits is set.
	Logits [][]float32 `json:"logits,omitempty"`
}

// Counters count the traffic between the host and the device.
type Counters struct {
	Forwards        int `json:"forwards"` // as enqueued, even if every row had finished
	Chunks          int `json:"chunks"`   // each ends with one status read
	ResultReadbacks int `json:"result_readbacks"`
	IDBytes         int `json:"id_bytes"`
	LogitBytes      int `json:"logit_bytes"`
	// Drafted counts the draft tokens of speculative decoding, and Accepted those that were accepted.
	Drafted  int `json:"drafted,omitempty"`
	Accepted int `json:"accepted,omitempty"`
}

func (r Request) validate() error {
	switch {
	case len(r.Rows) == 0 || len(r.Rows) > MaxRows:
		return fmt.Errorf("the request has %d rows; expected 1 to %d", len(r.Rows), MaxRows)
	case !(r.Temperature >= 0) || math.IsInf(r.Temperature, 0):
		return fmt.Errorf("temperature is %g; expected a finite value of at least 0", r.Temperature)
	case r.TopK < 0:
		return fmt.Errorf("top-k is %d; expected at least 0", r.TopK)
	case !(r.TopP >= 0 && r.TopP <= 1):
		return fmt.Errorf("top-p is %g; expected 0 to 1", r.TopP)
	}
	return nil
}

// encodePrompt returns a row's ids, after checking them against the vocabulary and the context length.
func (m *Model) encodePrompt(row Row) ([]int32, error) {
	if row.MaxNewTokens < 0 {
		return nil, fmt.Errorf("MaxNewTokens is %d; expected at least 0", row.MaxNewTokens)
	}
	ids := row.PromptIDs
	if row.Prompt != "" {
		if len(ids) > 0 {
			return nil, errors.New("the prompt is given both as text and as ids")
		}
		var err error
		if ids, err = m.Encode(row.Prompt); err != nil {
			return nil, err
		}
	}
	if len(ids) == 0 {
		ids = []int{m.BOS()}
	}

	maxNewTokens := m.info.Context - len(ids) + 1 // the last generated token is not cached
	if maxNewTokens < 1 {
		return nil, fmt.Errorf("the prompt has %d tokens, more than the model's context of %d", len(ids), m.info.Context)
	}
	if row.MaxNewTokens > maxNewTokens {
		return nil, fmt.Errorf(
			"%d prompt tokens and %d new tokens exceed the model's context of %d; at most %d new ones fit",
			len(ids), row.MaxNewTokens, m.info.Context, maxNewTokens)
	}
	for i, id := range ids {
		if id < 0 || id >= m.info.Vocab {
			return nil, fmt.Errorf("token %d at prompt position %d is outside the vocabulary (0 to %d)",
				id, i, m.info.Vocab-1)
		}
	}
	return convertIDs[int32](ids), nil
}

func convertIDs[To, From int | int32](ids []From) []To {
	converted := make([]To, len(ids))
	for i, id := range ids {
		converted[i] = To(id)
	}
	return converted
}
