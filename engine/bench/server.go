package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine/bench/internal/hostinfo"
	"github.com/decodelab/decodelab/engine/bench/internal/loadgen"
	"github.com/decodelab/decodelab/engine/bench/internal/redact"
)

// The defaults of a Server.
const (
	// DefaultAPIKeyVariable is not OPENAI_API_KEY, which would send that key to every benchmarked server.
	DefaultAPIKeyVariable = "DECODELAB_API_KEY"
	DefaultServerTimeout  = 2 * time.Minute
)

// Server is a running server with an OpenAI-compatible streaming API, such as vLLM, SGLang,
// llama-server or Ollama. Its workloads come from Load.Plan. Any other workload is sent with its
// batch as the concurrency, and Plan.Calls requests for each row.
type Server struct {
	// URL is the API's base, such as http://localhost:8000/v1.
	URL string
	// Model may be empty if the server lists only one.
	Model string
	// Name labels the server in results. The default is its port, and a digest of its host name.
	Name string
	// Chat selects /chat/completions instead of /completions.
	Chat bool
	// APIKeyVariable names the environment variable that has the API key.
	APIKeyVariable string
	// ExtraBody is merged into each request's JSON. A nil value removes the field.
	ExtraBody map[string]any
	// Timeout is the longest wait for a request's next output.
	Timeout time.Duration
}

// serverArm is a reachable Server, with its defaults filled in.
type serverArm struct {
	Server
	baseURL  url.URL
	model    loadgen.Model
	datasets map[string][]loadgen.Request // by path
}

func newServerArm(ctx context.Context, server Server, plan Plan) (*serverArm, error) {
	if plan.Slurm != nil {
		return nil, errors.New("a Server cannot be combined with Slurm")
	}
	baseURL, isChat, err := loadgen.ParseURL(server.URL)
	if err != nil {
		return nil, err
	}
	s := &serverArm{Server: server, baseURL: baseURL, datasets: map[string][]loadgen.Request{}}
	s.Chat = s.Chat || isChat
	s.Name = cmp.Or(s.Name, makeServerName(baseURL))
	s.APIKeyVariable = cmp.Or(s.APIKeyVariable, DefaultAPIKeyVariable)
	s.Timeout = cmp.Or(s.Timeout, DefaultServerTimeout)
	for _, w := range plan.Workloads {
		if err := s.prepareWorkload(w); err != nil {
			return nil, err
		}
	}
	client, err := s.newClient(cmp.Or(s.Model, plan.Workloads[0].Model))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	s.model, err = client.FindModel(ctx)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("server %s: %w", baseURL.Host, err))
	}
	s.Model = s.model.ID
	return s, nil
}

// makeServerName omits the name of a remote host, because run files get shared.
func makeServerName(baseURL url.URL) string {
	host := "host-" + digestValue(baseURL.Hostname())[:4]
	if address, _ := netip.ParseAddr(baseURL.Hostname()); address.IsLoopback() || baseURL.Hostname() == "localhost" {
		host = "localhost"
	}
	if baseURL.Port() == "" {
		return host
	}
	return host + ":" + baseURL.Port()
}

func (s *serverArm) prepareWorkload(w Workload) (err error) {
	lengths := slices.Concat(w.NewTokens, w.PromptTokens)
	switch {
	case w.Device != "" || w.DType != "" || w.ChunkCap != 0:
		return fmt.Errorf("workload {%s} sets a device, dtype or chunk cap, which a running server cannot change",
			w.profile())
	case w.Load == nil && (slices.Min(w.NewTokens) < 1 || slices.Max(lengths) > loadgen.MaxTokens):
		return fmt.Errorf("workload {%s} has a length outside a server's range of 1 to %d", w.profile(), loadgen.MaxTokens)
	case w.Load != nil && w.Load.PromptFile != "" && s.datasets[w.Load.PromptFile] == nil:
		s.datasets[w.Load.PromptFile], err = loadgen.ReadDataset(w.Load.PromptFile)
	}
	return err
}

func (s *serverArm) newClient(model string) (*loadgen.Client, error) {
	return loadgen.NewClient(loadgen.Config{
		URL: s.URL, Model: model, Chat: s.Chat, APIKeyVariable: s.APIKeyVariable, ExtraBody: s.ExtraBody, Timeout: s.Timeout,
	})
}

func (s *serverArm) describe() string { return redact.ModelPath(s.Model) + " on " + s.Name }

// listSettings returns what must be the same in a resumed experiment. The URL's query may have a secret.
func (s *serverArm) listSettings() []any {
	return []any{s.baseURL.Scheme, s.baseURL.Host, s.baseURL.Path, s.Model, s.Chat, s.ExtraBody}
}

// traffic is what one round sends.
type traffic struct {
	prompts      loadgen.Prompts
	schedule     loadgen.Schedule
	requestCount int
	limits       analysis.Limits
}

func (s *serverArm) makeTraffic(w Workload, plan Plan, round int) (t traffic) {
	if load := w.Load; load != nil {
		t = traffic{schedule: load.schedule(), requestCount: load.requestCount(), limits: load.Limits}
		t.schedule.Seed = load.Seed
		t.prompts = loadgen.Prompts{
			PromptTokens:       []loadgen.Range{load.promptRange()},
			NewTokens:          []loadgen.Range{load.outputRange()},
			Dataset:            s.datasets[load.PromptFile],
			SharedPrefixTokens: load.SharedPrefixTokens,
			AllowCacheHits:     load.AllowCacheHits,
		}
	} else {
		t.schedule.Concurrency = len(w.PromptTokens)
		t.requestCount = plan.Calls * len(w.PromptTokens)
		for r, promptTokens := range w.PromptTokens {
			t.prompts.PromptTokens = append(t.prompts.PromptTokens, loadgen.Range{Min: promptTokens, Max: promptTokens})
			t.prompts.NewTokens = append(t.prompts.NewTokens, loadgen.Range{Min: w.NewTokens[r], Max: w.NewTokens[r]})
		}
	}
	// Both arms of a pair get the same lengths, text and arrivals.
	t.schedule.Seed += uint64(round)
	t.prompts.Sampling = loadgen.Sampling{Temperature: w.Temperature, TopK: w.TopK, TopP: w.TopP, StopAtEOS: w.StopAtEOS}
	return t
}

// runRound measures one workload. If no request completes, the cause is in Process.Error; err is
// for a condition that should stop the experiment.
func (s *serverArm) runRound(
	ctx context.Context, w Workload, plan Plan, round int, showDetail func(string),
) (analysis.Process, error) {
	model := cmp.Or(w.Model, s.Model)
	p := analysis.Process{
		Setup:    analysis.Setup{Tool: cmp.Or(s.model.OwnedBy, "server"), Timed: analysis.TimedServing, Model: model},
		Settings: map[string]string{"server": s.Name, "endpoint": "completions"},
		Build:    hostinfo.Build(),
	}
	if s.Chat {
		p.Settings["endpoint"] = "chat"
	}
	for name, value := range s.ExtraBody {
		p.Settings[name] = fmt.Sprint(value)
	}
	p.Setup = p.Setup.WithRows(w.PromptTokens, w.NewTokens)
	client, err := s.newClient(model)
	if err != nil {
		return p, err
	}
	defer client.Close()

	t := s.makeTraffic(w, plan, round)
	err = warmUp(ctx, client, t, plan.Warmups)
	if err == nil {
		err = t.measure(ctx, client, &p, func(progress loadgen.Progress) {
			showDetail(fmt.Sprintf("%s: %d of %d requests, %.0f tokens/s, %d failed", s.Name, progress.RequestCount,
				t.requestCount, float64(progress.OutputTokens)/progress.Elapsed.Seconds(), progress.FailureCount))
		})
	}
	if err != nil {
		p.Error = err.Error()
	}
	return p, ctx.Err()
}

// warmUp opens a connection for each stream of a closed loop, and checks that the server works.
func warmUp(ctx context.Context, client *loadgen.Client, t traffic, count int) error {
	const maxNewTokens = 16
	concurrency := 1
	if t.schedule.Rate == 0 {
		concurrency = t.schedule.Concurrency
	}
	count = max(count, concurrency)
	requests := t.prompts.Generate(count, ^t.schedule.Seed, loadgen.ReserveTags(count))
	for i := range requests {
		requests[i].MaxTokens = min(requests[i].MaxTokens, maxNewTokens)
	}
	round, err := client.Run(ctx, requests, loadgen.Schedule{Concurrency: concurrency}, nil)
	if err != nil {
		return err
	}
	return checkAnyCompleted(round)
}

func checkAnyCompleted(round *loadgen.Round) error {
	if slices.ContainsFunc(round.Responses, func(r loadgen.Response) bool { return r.Failure == nil }) {
		return nil
	}
	return round.Responses[0].Failure
}

func (t traffic) measure(
	ctx context.Context, client *loadgen.Client, p *analysis.Process, onProgress func(loadgen.Progress),
) error {
	firstTag := loadgen.ReserveTags(t.requestCount)
	requests := t.prompts.Generate(t.requestCount, t.schedule.Seed, firstTag)
	round, err := client.Run(ctx, requests, t.schedule, onProgress)
	if err != nil {
		return err
	}
	if err := checkAnyCompleted(round); err != nil {
		return fmt.Errorf("all %d requests failed: %w", len(requests), err)
	}
	p.Round = &analysis.Round{
		Seconds:            round.Duration.Seconds(),
		Seed:               t.schedule.Seed,
		FirstTag:           firstTag,
		ClientDelaySeconds: toSeconds(round.ClientDelay),
		Limits:             t.limits,
	}
	for _, response := range round.Responses {
		p.Round.Requests = append(p.Round.Requests, convertResponse(response))
	}
	addNotes(p, requests, round, t.prompts.Sampling.StopAtEOS)
	return nil
}

// toSeconds rounds to microseconds, which keeps the chunk times short in a run file.
func toSeconds(d time.Duration) float64 {
	return float64(d.Round(time.Microsecond).Microseconds()) / 1e6
}

func convertResponse(response loadgen.Response) analysis.Request {
	request := analysis.Request{
		StartSeconds: toSeconds(response.Start),
		ChunkSeconds: make([]float64, len(response.ChunkTimes)),
		PromptTokens: response.PromptTokens,
		CachedTokens: response.CachedTokens,
		OutputTokens: response.OutputTokens,
	}
	for i, chunkTime := range response.ChunkTimes {
		request.ChunkSeconds[i] = toSeconds(chunkTime)
	}
	if response.FirstChunkTokens > 1 {
		request.FirstChunkTokens = response.FirstChunkTokens
	}
	if response.Failure != nil {
		request.Error = response.Failure.Cause
	}
	return request
}

// maxClientDelay is the client's own p99 delay above which a round gets a note.
const maxClientDelay = 10 * time.Millisecond

// addNotes records the conditions that make a round's metrics less reliable.
func addNotes(p *analysis.Process, requests []loadgen.Request, round *loadgen.Round, stopsAtEOS bool) {
	var firstFailure error
	var lacksUsage, endsEarly bool
	for i, response := range round.Responses {
		switch {
		case response.Failure != nil:
			firstFailure = cmp.Or(firstFailure, error(response.Failure))
		case !response.HasUsage:
			lacksUsage = true
		case response.OutputTokens < requests[i].MaxTokens && !stopsAtEOS:
			endsEarly = true
		}
	}
	if firstFailure != nil {
		p.AddNote("first failure: " + firstFailure.Error())
	}
	if lacksUsage {
		p.AddNote("the server reports no usage, so each chunk counts as one token")
	}
	if endsEarly {
		p.AddNote("outputs are shorter than requested")
	}
	if round.ClientDelay > maxClientDelay {
		p.AddNote(fmt.Sprintf("the client was over %v late; give it an idle core", maxClientDelay))
	}
}
