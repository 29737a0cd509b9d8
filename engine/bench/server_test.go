package bench_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine/bench"
	"github.com/decodelab/decodelab/engine/bench/internal/loadgen/mockserver"
)

func startServer(t *testing.T, handler http.Handler) bench.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return bench.Server{URL: server.URL + "/v1"}
}

func TestServerSweep(t *testing.T) {
	t.Setenv(bench.DefaultAPIKeyVariable, "key-0123456789")
	mock := &mockserver.Server{TTFT: 20 * time.Millisecond, TPOT: time.Millisecond, TokensPerChunk: 2}
	mock.Intercept = func(w http.ResponseWriter, r *http.Request, index int) bool {
		if index == 3 || index == 4 { // after the first level's 2 warm-up requests
			http.Error(w, "too many for "+r.Header.Get("Authorization"), http.StatusTooManyRequests)
			return true
		}
		return false
	}
	server := startServer(t, mock)
	server.URL += "?sig=signature"
	load := bench.Load{Concurrency: []int{1, 4}, Rates: []float64{200}, Requests: 8, PromptTokens: 32, NewTokens: 6}
	load.Limits.TTFT = time.Minute
	sweep := load.Plan()
	sweep.File = filepath.Join(t.TempDir(), "serve.jsonl")
	runs := must(bench.Sweep(t.Context(), server, sweep))

	var got []string
	for _, row := range must(must(analysis.Open(sweep.File)).Table()).Rows() {
		got = append(got, fmt.Sprintln(row["model"], row["concurrency"], row["request_rate"], row["completed_requests"],
			row["failed_requests"], row["failure_causes"], row["attainment"], row["mean_output_tokens"]))
		if row["ttft_s"].(float64) < 0.02 || row["tpot_s"] == nil || row["itl_p90_s"] == nil ||
			row["client_delay_p99_s"] == nil {
			t.Errorf("got %v", row)
		}
	}
	const expected = "mock 1 <nil> 6 2 HTTP 429: 2 0.75 6\nmock 4 <nil> 8 0 <nil> 1 6\nmock <nil> 200 8 0 <nil> 1 6\n"
	if strings.Join(got, "") != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
	if count := runs.Requests().Where("error", "==", "HTTP 429").Len(); count != 2 || runs.Requests().Len() != 24 {
		t.Errorf("Requests has %d rows, of which %d failed", runs.Requests().Len(), count)
	}
	if text := readFile(sweep.File); strings.Contains(text, "0123456789") || strings.Contains(text, "signature") {
		t.Errorf("the run file has a secret: %s", text)
	}
}

func TestPairedServersNeverRepeatAPromptPrefix(t *testing.T) {
	mock := &mockserver.Server{}
	server := startServer(t, mock)
	paired := bench.Load{Concurrency: []int{1, 2}, Requests: 4, PromptTokens: 16, NewTokens: 2}.Plan()
	paired.Pairs = 2
	for range 2 {
		runs := must(bench.Paired(t.Context(), server, server, paired))
		if comparisons := must(analysis.Compare(runs)); comparisons[0].Pairs != 2 || comparisons[0].Metric != analysis.TTFT {
			t.Errorf("got %v", comparisons)
		}
	}
	firstWords := map[string]bool{}
	for _, prompt := range mock.Prompts() {
		firstWords[strings.Fields(prompt)[0]] = true
	}
	if requestCount := 2 * 2 * 2 * 2 * (2 + 4); len(firstWords) != requestCount {
		t.Errorf("%d requests have %d distinct first words", requestCount, len(firstWords))
	}
}

func TestServerAgainstEngine(t *testing.T) {
	server := startServer(t, &mockserver.Server{TPOT: 2 * time.Millisecond})
	for _, paired := range []bench.Plan{bench.Load{Requests: 2, PromptTokens: 8, NewTokens: 8}.Plan(), plan} {
		paired.Pairs = 2
		comparisons := must(analysis.Compare(must(bench.Paired(t.Context(), server, resident, paired))))
		if got := fmt.Sprint(comparisons.Metrics()); !strings.HasPrefix(got, "[ttft tpot") {
			t.Errorf("the metrics are %s in %v", got, comparisons)
		}
	}
	_, err := bench.Paired(t.Context(), server, resident, bench.Load{Rates: []float64{1}}.Plan())
	assertErrorContains(t, err, "requires a Server")
}

func TestServerErrors(t *testing.T) {
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	unauthorized := startServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
	}))
	working := startServer(t, &mockserver.Server{})
	for cause, server := range map[string]bench.Server{
		"connection refused: no server is listening":                      {URL: closed.URL},
		"HTTP 401: the server requires an API key; set DECODELAB_API_KEY": unauthorized,

		"HTTP 404: check the URL's path": {URL: working.URL + "/v2", Model: "m"},
		"a model name is required":       {URL: working.URL + "/v2"},
		"the server URL is invalid":      {URL: "localhost"},
	} {
		_, err := bench.Sweep(t.Context(), server, bench.Load{}.Plan())
		assertErrorContains(t, err, cause)
	}
	for cause, load := range map[string]bench.Load{
		"the concurrency is 0":           {Concurrency: []int{0}},
		"the rate is -1":                 {Rates: []float64{-1}},
		"the maximum prompt length is 4": {PromptTokens: 8, PromptTokensMax: 4},
		"number of tokens in a round":    {Requests: 1_000_000, PromptTokens: 100_000},
		"absent.jsonl":                   {PromptFile: "absent.jsonl"},
	} {
		_, err := bench.Sweep(t.Context(), working, load.Plan())
		assertErrorContains(t, err, cause)
	}
}

func TestInterruptKeepsFinishedRounds(t *testing.T) {
	const requestsPerRound = 2 + 4
	ctx, interrupt := context.WithCancel(t.Context())
	mock := &mockserver.Server{Intercept: func(_ http.ResponseWriter, r *http.Request, index int) bool {
		if index == 2*requestsPerRound+3 {
			interrupt()
			<-r.Context().Done()
		}
		return false
	}}
	server := startServer(t, mock)
	sweep := bench.Load{Requests: 4, NewTokens: 2}.Plan()
	sweep.Rounds = 4
	partial, err := bench.Sweep(ctx, server, sweep)
	if !errors.Is(err, context.Canceled) || len(partial.Processes) != 2 {
		t.Fatalf("got %d rounds and the error %v", len(partial.Processes), err)
	}
	countBefore := len(mock.Prompts())
	runs := must(bench.Sweep(t.Context(), server, sweep))
	if newCount := len(mock.Prompts()) - countBefore; len(runs.Processes) != 4 || newCount != 2*requestsPerRound {
		t.Errorf("got %d rounds after %d more requests", len(runs.Processes), newCount)
	}
}

func TestFindMaxLoad(t *testing.T) {
	// The server accepts 11 concurrent requests, and rejects any more.
	var active atomic.Int64
	accepting := &mockserver.Server{}
	mock := &mockserver.Server{Intercept: func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		defer active.Add(-1)
		isOverloaded := active.Add(1) > 11
		time.Sleep(200 * time.Millisecond)
		if isOverloaded {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return isOverloaded
	}}
	load := bench.Load{Concurrency: []int{4}, Requests: 1, NewTokens: 2, Attainment: 1}
	load.Limits.TTFT = time.Minute
	search := load.Plan()
	search.File = filepath.Join(t.TempDir(), "search.jsonl")
	server := startServer(t, mock)
	found := must(bench.FindMaxLoad(t.Context(), server, search))
	levels := must(found.Runs.Table().Floats("concurrency"))
	if found.String() != "concurrency 11 meets the limits, and 12 does not" || fmt.Sprint(levels) != "[4 8 16 12 10 11]" {
		t.Errorf("got %q from the levels %v", found, levels)
	}
	requestCount := len(mock.Prompts())
	resumed := must(bench.FindMaxLoad(t.Context(), server, search))
	if resumed.Highest != 11 || len(mock.Prompts()) != requestCount {
		t.Errorf("the resumed search found %v", resumed)
	}

	load.Concurrency, load.Rates = nil, []float64{100, 400}
	if found := must(bench.FindMaxLoad(t.Context(), startServer(t, accepting), load.Plan())); found.Highest != 400 {
		t.Errorf("got %v", found)
	}
	load.Limits.TTFT = time.Nanosecond
	if found := must(bench.FindMaxLoad(t.Context(), startServer(t, accepting), load.Plan())); found.Highest != 0 {
		t.Errorf("got %v", found)
	}
}
