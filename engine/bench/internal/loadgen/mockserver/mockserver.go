// Package mockserver is an OpenAI-compatible server with known timing, for tests and benchmarks.
package mockserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Model is the one model that the server lists.
const Model = "mock"

// Server is an http.Handler. Its zero value streams immediately.
type Server struct {
	// TTFT and TPOT are the delays before the first token and each later one.
	TTFT, TPOT time.Duration
	// TokensPerChunk defaults to 1.
	TokensPerChunk int
	// DeltaField is the field of a chat delta that has the output. It defaults to "content".
	DeltaField string
	// UsageInEveryChunk honors continuous_usage_stats, as vLLM does. NoUsage omits all token counts.
	UsageInEveryChunk, NoUsage bool
	// EOSAfter, unless it is 0, ends a request without ignore_eos after that many tokens.
	EOSAfter int
	// Slots, unless it is 0, limits the requests that are served at once. The others wait.
	Slots int
	// Intercept, if set, sees each completion request first, and returns true if it has responded.
	Intercept func(w http.ResponseWriter, r *http.Request, index int) bool

	mu        sync.Mutex
	prompts   []string
	semaphore chan struct{}
}

// Prompts returns those received so far.
func (s *Server) Prompts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.prompts)
}

type request struct {
	Prompt    string
	Messages  []struct{ Content string }
	MaxTokens int  `json:"max_tokens"`
	IgnoreEOS bool `json:"ignore_eos"`
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/v1/models" {
		fmt.Fprintf(w, `{"data": [{"id": %q, "owned_by": "mockserver"}]}`, Model)
		return
	}
	if r.URL.Path != "/v1/completions" && r.URL.Path != "/v1/chat/completions" {
		http.NotFound(w, r)
		return
	}
	var body request
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for _, message := range body.Messages {
		body.Prompt += message.Content
	}
	s.mu.Lock()
	index := len(s.prompts)
	s.prompts = append(s.prompts, body.Prompt)
	if s.semaphore == nil {
		s.semaphore = make(chan struct{}, cmp.Or(s.Slots, 1<<20))
	}
	s.mu.Unlock()
	if s.Intercept != nil && s.Intercept(w, r, index) {
		return
	}
	s.semaphore <- struct{}{}
	defer func() { <-s.semaphore }()
	s.stream(w, r, body)
}

func (s *Server) stream(w http.ResponseWriter, r *http.Request, body request) {
	start := time.Now()
	tokenCount := body.MaxTokens
	if s.EOSAfter > 0 && !body.IgnoreEOS {
		tokenCount = min(tokenCount, s.EOSAfter)
	}
	empty, output := `"text":""`, `"text":" word"`
	object := "text_completion"
	if body.Messages != nil {
		object = "chat.completion.chunk"
		empty = `"delta":{"role":"assistant","content":"","tool_calls":[]}`
		output = fmt.Sprintf(`"delta":{%q:" word"}`, cmp.Or(s.DeltaField, "content"))
	}
	header := fmt.Sprintf(`data: {"id":"cmpl-0123456789","object":%q,"created":1700000000,"model":%q,`, object, Model)
	promptTokens := len(strings.Fields(body.Prompt))
	formatUsage := func(sentCount int) string {
		return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`,
			promptTokens, sentCount, promptTokens+sentCount)
	}
	writeChunk := func(content, finishReason, usage string) {
		fmt.Fprintf(w, `%s"choices":[{"index":0,%s,"finish_reason":%s}],"usage":%s}`+"\n\n",
			header, content, finishReason, usage)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	writeChunk(empty, "null", "null")
	for sentCount := 0; sentCount < tokenCount && r.Context().Err() == nil; {
		// Deadlines are absolute, so a late chunk does not delay the next.
		if delay := time.Until(start.Add(s.TTFT + time.Duration(sentCount)*s.TPOT)); delay > 0 {
			_ = http.NewResponseController(w).Flush() // a failure cancels the context
			time.Sleep(delay)
		}
		sentCount = min(tokenCount, sentCount+cmp.Or(s.TokensPerChunk, 1))
		usage := "null"
		if s.UsageInEveryChunk {
			usage = formatUsage(sentCount)
		}
		writeChunk(output, "null", usage)
	}
	writeChunk(empty, `"length"`, "null")
	if !s.NoUsage {
		fmt.Fprintf(w, `%s"choices":[],"usage":%s}`+"\n\n", header, formatUsage(tokenCount))
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}
