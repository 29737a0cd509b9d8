package loadgen

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/engine/bench/internal/loadgen/mockserver"
)

const ms = time.Millisecond

func newTestClient(t testing.TB, config Config) *Client {
	t.Helper()
	config.APIKeyVariable = "TEST_API_KEY"
	if config.Timeout == 0 {
		config.Timeout = time.Minute
	}
	client, err := NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func startServer(t testing.TB, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func runRound(t testing.TB, client *Client, requests []Request, schedule Schedule) *Round {
	t.Helper()
	round, err := client.Run(t.Context(), requests, schedule, nil)
	if err != nil {
		t.Fatal(err)
	}
	return round
}

func repeatRequest(count, maxTokens int) []Request {
	return slices.Repeat([]Request{{Prompt: "one two three", MaxTokens: maxTokens}}, count)
}

// pipeListener accepts in-memory connections.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if connection, open := <-l; open {
		return connection, nil
	}
	return nil, net.ErrClosed
}
func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// completeInVirtualTime runs one request on synctest's clock, so that its times are exact on any machine.
func completeInVirtualTime(t *testing.T, handler http.Handler, config Config, request Request) (response Response) {
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipeListener)
		server := &http.Server{Handler: handler}
		go func() { _ = server.Serve(listener) }() // it returns ErrServerClosed
		defer server.Close()
		config.URL = "http://localhost"
		client := newTestClient(t, config)
		client.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			clientSide, serverSide := net.Pipe()
			listener <- serverSide
			return clientSide, nil
		}
		path, body, err := client.encodeBody(request)
		if err != nil {
			t.Fatal(err)
		}
		response = client.complete(t.Context(), encodedRequest{path, body, request.MaxTokens}, time.Now())
	})
	return response
}

func TestEmptyFirstChunkIsNotOutput(t *testing.T) {
	for _, field := range []string{"", "content", "reasoning", "reasoning_content", "tool_calls"} {
		server := &mockserver.Server{TTFT: 214 * ms, TPOT: 10 * ms, DeltaField: field}
		got := completeInVirtualTime(t, server, Config{Chat: field != ""}, repeatRequest(1, 3)[0])
		if expected := []time.Duration{214 * ms, 224 * ms, 234 * ms}; !slices.Equal(got.ChunkTimes, expected) {
			t.Errorf("field %q: got %+v, expected the chunk times %v", field, got, expected)
		}
	}
}

func TestTokenCountsComeFromUsage(t *testing.T) {
	for _, c := range []struct {
		server                         *mockserver.Server
		outputTokens, firstChunkTokens int
	}{
		{&mockserver.Server{TokensPerChunk: 4}, 12, 4},
		{&mockserver.Server{TokensPerChunk: 5, UsageInEveryChunk: true}, 12, 5},
		{&mockserver.Server{TokensPerChunk: 4, NoUsage: true}, 3, 1},
	} {
		got := completeInVirtualTime(t, c.server, Config{}, repeatRequest(1, 12)[0])
		if got.Failure != nil || len(got.ChunkTimes) != 3 || got.HasUsage == c.server.NoUsage ||
			got.OutputTokens != c.outputTokens || got.FirstChunkTokens != c.firstChunkTokens {
			t.Errorf("got %+v, expected %d tokens, %d in the first chunk", got, c.outputTokens, c.firstChunkTokens)
		}
	}
}

func TestIgnoreEOSAndActualLengths(t *testing.T) {
	for _, c := range []struct {
		stopAtEOS bool
		extraBody map[string]any
		expected  int
	}{{false, nil, 20}, {true, nil, 5}, {false, map[string]any{"ignore_eos": nil}, 5}} {
		request := Request{Prompt: "a b", MaxTokens: 20, Sampling: Sampling{StopAtEOS: c.stopAtEOS}}
		got := completeInVirtualTime(t, &mockserver.Server{EOSAfter: 5}, Config{ExtraBody: c.extraBody}, request)
		if got.OutputTokens != c.expected || got.PromptTokens != 2 {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestFailuresByCause(t *testing.T) {
	const key = "sk-test-0123456789"
	const chunk = `data: {"choices":[{"text":"a"}]}` + "\n\n"
	t.Setenv("TEST_API_KEY", key)
	respond := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	for expected, handler := range map[string]http.HandlerFunc{
		"HTTP 401: the server rejected the API key in TEST_API_KEY": respond(401, "bad key "+key[:12]),
		`HTTP 404: check the URL's path and the model name`:         respond(404, ""),

		"HTTP 429: slow down":                 respond(429, `{"error": {"message": "slow down"}}`),
		"HTTP 500: Bearer …":                  respond(500, "Bearer "+key),
		"truncated stream: it ended without":  respond(200, chunk),
		"server error: out of memory":         respond(200, chunk+`data: {"error": {"message": "out of memory"}}`+"\n"),
		"server error: context is full":       respond(200, chunk+`error: {"message": "context is full"}`+"\n"),
		"server error: finish_reason is":      respond(200, `data: {"choices":[{"finish_reason":"abort"}]}`+"\n"),
		"invalid response: the body has no":   respond(200, `{"choices":[{"text":"a"}]}`),
		"invalid response: an event is not a": respond(200, "data: <html>\n"),
		"no output":                           respond(200, "data: [DONE]\n"),
		"truncated stream: unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, chunk, chunk[:20])
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		},
		"timeout: no output for 1m0s": func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, chunk)
			for http.NewResponseController(w).Flush() == nil {
				select {
				case <-time.After(7 * time.Second):
					fmt.Fprint(w, ": keep-alive\n\n")
				case <-r.Context().Done():
					return
				}
			}
		},
	} {
		// The mock reads the request first, which lets net/http detect a disconnect.
		server := &mockserver.Server{Intercept: func(w http.ResponseWriter, r *http.Request, _ int) bool {
			handler(w, r)
			return true
		}}
		got := completeInVirtualTime(t, server, Config{}, repeatRequest(1, 4)[0]).Failure
		if got == nil || !strings.HasPrefix(got.Error(), expected) || strings.Contains(got.Error(), key[:8]) {
			t.Errorf("got the failure %v, expected %q", got, expected)
		}
	}
}

func TestTimeoutAppliesToEachChunk(t *testing.T) {
	server := &mockserver.Server{TTFT: 50 * time.Second, TPOT: 50 * time.Second}
	if got := completeInVirtualTime(t, server, Config{Timeout: time.Minute}, repeatRequest(1, 5)[0]); got.Failure != nil {
		t.Error(got.Failure)
	}
}

func TestStalledServerAbortsTheRound(t *testing.T) {
	server := &mockserver.Server{Intercept: func(_ http.ResponseWriter, r *http.Request, _ int) bool {
		<-r.Context().Done()
		return true
	}}
	client := newTestClient(t, Config{URL: startServer(t, server), Timeout: 20 * ms})
	_, err := client.Run(t.Context(), repeatRequest(1000, 1), Schedule{Concurrency: 1}, nil)
	if err == nil || !strings.Contains(err.Error(), "3 consecutive requests failed: timeout") {
		t.Errorf("got the error %v", err)
	}
}

func TestAPIKeyReachesOnlyTheGivenHost(t *testing.T) {
	t.Setenv("TEST_API_KEY", "secret-key")
	other := startServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a request reached another server")
	}))
	url := startServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer secret-key" {
			t.Errorf("Authorization is %q", got)
		}
		http.Redirect(w, r, other, http.StatusTemporaryRedirect)
	}))
	round := runRound(t, newTestClient(t, Config{URL: url}), repeatRequest(1, 1), Schedule{Concurrency: 1})
	if got := round.Responses[0].Failure; got == nil || got.Cause != "HTTP 307" {
		t.Errorf("got the failure %v", got)
	}
}

func TestOpenLoopIncludesTheWaitForASlot(t *testing.T) {
	// Eight requests arrive within 7 ms, and each occupies the only slot for 30 ms.
	client := newTestClient(t, Config{URL: startServer(t, &mockserver.Server{TTFT: 30 * ms})})
	round := runRound(t, client, repeatRequest(8, 1), Schedule{Concurrency: 1, Rate: 1000})
	last := round.Responses[7]
	if last.Start != 7*ms || last.ChunkTimes[0] < 8*30*ms-7*ms {
		t.Errorf("the last request is %+v; expected a start at 7ms and a TTFT of at least 233ms", last)
	}
}

func TestClosedLoopHoldsItsConcurrency(t *testing.T) {
	const concurrency = 5
	var active atomic.Int64
	allActive := make(chan struct{})
	server := &mockserver.Server{Intercept: func(_ http.ResponseWriter, _ *http.Request, index int) bool {
		defer active.Add(-1)
		if count := active.Add(1); count > concurrency {
			t.Errorf("%d requests are in flight", count)
		}
		if index == concurrency-1 {
			close(allActive)
		}
		<-allActive
		return false
	}}
	client := newTestClient(t, Config{URL: startServer(t, server)})
	for _, response := range runRound(t, client, repeatRequest(40, 2), Schedule{Concurrency: concurrency}).Responses {
		if response.Failure != nil || response.OutputTokens != 2 {
			t.Errorf("got %+v", response)
		}
	}
}

func TestArrivalsArePoisson(t *testing.T) {
	arrivals := makeArrivals(10_001, Schedule{Rate: 50, Seed: 1})
	var gaps []float64
	for i := 1; i < len(arrivals); i++ {
		gaps = append(gaps, (arrivals[i] - arrivals[i-1]).Seconds())
	}
	// An exponential distribution's standard deviation equals its mean.
	mean, deviation := stat.MeanStdDev(gaps, nil)
	if arrivals[10_000] != 200*time.Second || deviation < 0.95*mean || deviation > 1.05*mean {
		t.Errorf("the gaps have a mean of %g s and a standard deviation of %g s; expected 0.02 s", mean, deviation)
	}
}

func TestPromptsDifferFromTheirFirstToken(t *testing.T) {
	prompts := Prompts{PromptTokens: []Range{{40, 60}}, NewTokens: []Range{{5, 9}}}
	first, second := prompts.Generate(100, 7, ReserveTags(100)), prompts.Generate(100, 7, ReserveTags(100))
	firstWords := map[string]bool{}
	for i, request := range slices.Concat(first, second) {
		words := strings.Fields(request.Prompt)
		firstWords[words[0]] = true
		tokenCount := len(words)
		for _, punctuation := range []string{".", ",", "?"} {
			tokenCount += strings.Count(request.Prompt, punctuation)
		}
		if tokenCount < 40 || tokenCount > 60 || request.MaxTokens < 5 || request.MaxTokens > 9 {
			t.Errorf("%+v has %d prompt tokens", request, tokenCount)
		}
		if !slices.Equal(words[tagTokens:], strings.Fields(first[i%100].Prompt)[tagTokens:]) {
			t.Errorf("the same seed gave %q and %q", request.Prompt, first[i%100].Prompt)
		}
	}
	if len(firstWords) != 200 {
		t.Errorf("200 prompts have %d distinct first words", len(firstWords))
	}
}

func TestSharedPrefixIsOptIn(t *testing.T) {
	prompts := Prompts{PromptTokens: []Range{{64, 64}}, NewTokens: []Range{{1, 1}}, SharedPrefixTokens: 32}
	a, b := prompts.Generate(1, 1, 0)[0].Prompt, prompts.Generate(1, 2, 1)[0].Prompt
	if a == b || !slices.Equal(strings.Fields(a)[:25], strings.Fields(b)[:25]) {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestGeneratedTextHasTheStatisticsOfProse(t *testing.T) {
	prompts := Prompts{PromptTokens: []Range{{5000, 5000}}, NewTokens: []Range{{1, 1}}}
	text := prompts.Generate(1, 1, 0)[0].Prompt
	words := strings.Fields(text)
	wordsPerSentence := len(words) / strings.Count(text, ".")
	distinctCount := len(slices.Compact(slices.Sorted(slices.Values(words))))
	if wordsPerSentence < 8 || wordsPerSentence > 20 || distinctCount < 300 ||
		strings.Count(text, " the ") < len(words)/20 {
		t.Errorf("%d words per sentence and %d distinct words in %.200q", wordsPerSentence, distinctCount, text)
	}
}

func TestReadDataset(t *testing.T) {
	read := func(text string) ([]Request, error) {
		path := filepath.Join(t.TempDir(), "prompts.jsonl")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadDataset(path)
	}
	dataset, err := read("\uFEFF" + `{"prompt": "a", "max_tokens": 3}` + "\r\n\n" + `"b"` + "\n" +
		`{"messages": [{"role": "user", "content": "c"}]}`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, request := range (Prompts{Dataset: dataset, NewTokens: []Range{{9, 9}}}).Generate(3, 0, 0) {
		if request.Messages != nil {
			request.Prompt = "chat " + request.Messages[0]["content"].(string)
		}
		words := strings.Fields(request.Prompt)
		got = append(got, fmt.Sprint(words[len(words)-1], " ", len(words), " ", request.MaxTokens))
	}
	slices.Sort(got)
	if !slices.Equal(got, []string{"a 5 3", "b 5 9", "c 6 9"}) || dataset[2].Messages[0]["content"] != "c" {
		t.Errorf("got %q from %+v", got, dataset)
	}
	for text, cause := range map[string]string{
		"\n":                                "has no prompts",
		`"a"` + "\nplain text":              "line 2: expected one JSON object",
		`{"question": "a"}`:                 `line 1: it has no "prompt"`,
		`{"prompt": "a", "max_tokens": -1}`: "max_tokens is -1",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got the error %v, expected %q", text, err, cause)
		}
	}
}

func TestParseURL(t *testing.T) {
	for rawURL, expected := range map[string]string{
		"http://localhost:1":                       "http://localhost:1/v1 false <nil>",
		"http://localhost/v1/":                     "http://localhost/v1 false <nil>",
		"http://localhost/v1/completions":          "http://localhost/v1 false <nil>",
		"https://localhost/a/chat/completions?v=1": "https://localhost/a?v=1 true <nil>",
		"localhost:8000":                           " false the server URL is invalid",
		"http://user:password@localhost":           " false the server URL contains credentials",
	} {
		base, isChat, err := ParseURL(rawURL)
		if got := fmt.Sprintf("%s %v %v", &base, isChat, err); !strings.HasPrefix(got, expected) {
			t.Errorf("%s: got %q, expected %q", rawURL, got, expected)
		}
	}
}

func TestClientDelayIsMeasured(t *testing.T) {
	if os.Getenv("LOADGEN_PAUSE_SELF") == "" { // SIGSTOP would also pause the other tests
		command := exec.Command(os.Args[0], "-test.run=^TestClientDelayIsMeasured$")
		command.Env = append(os.Environ(), "LOADGEN_PAUSE_SELF=1")
		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
		return
	}
	server := &mockserver.Server{Intercept: func(http.ResponseWriter, *http.Request, int) bool {
		const script = "kill -STOP $PPID; sleep 0.3; kill -CONT $PPID"
		if err := exec.Command("sh", "-c", script).Run(); err != nil {
			t.Error(err)
		}
		return false
	}}
	client := newTestClient(t, Config{URL: startServer(t, server)})
	round := runRound(t, client, repeatRequest(1, 1), Schedule{Concurrency: 1})
	if round.ClientDelay < 200*ms {
		t.Errorf("ClientDelay is %v after a pause of 300ms", round.ClientDelay)
	}
}
