package loadgen

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/goccy/go-json"
)

// Message is one message of a chat.
type Message map[string]any

// Request is one completion to request.
type Request struct {
	Prompt string
	// Messages, if set, replace Prompt and are sent to the chat endpoint.
	Messages  []Message
	MaxTokens int
	Sampling
}

// Sampling is the sampling parameters of a request. The zero value is greedy and ignores EOS.
type Sampling struct {
	Temperature float64
	TopK        int
	TopP        float64
	StopAtEOS   bool
}

// Response is the timing of one request.
type Response struct {
	// Start is the scheduled send time, from the start of the round.
	Start time.Duration
	// ChunkTimes are the arrival times of the chunks that had output, from Start.
	ChunkTimes       []time.Duration
	PromptTokens     int
	CachedTokens     int
	OutputTokens     int
	FirstChunkTokens int
	// HasUsage is false if the server reported no token counts. OutputTokens then counts chunks.
	HasUsage bool
	Failure  *Failure
}

// event is the part of a server-sent event that affects the timings.
type event struct {
	Choices []choice `json:"choices"`
	Usage   struct {
		PromptTokens     int `json:"prompt_tokens"`
		CompletionTokens int `json:"completion_tokens"`
		Details          struct {
			CachedTokens int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
	Error  nonEmpty `json:"error"`
	Object string   `json:"object"`
}

type choice struct {
	Text  nonEmpty `json:"text"`
	Delta struct {
		Content          nonEmpty `json:"content"`
		Reasoning        nonEmpty `json:"reasoning"`
		ReasoningContent nonEmpty `json:"reasoning_content"`
		ToolCalls        nonEmpty `json:"tool_calls"`
	} `json:"delta"`
	FinishReason string `json:"finish_reason"`
}

func (c *choice) hasOutput() bool {
	return bool(c.Text || c.Delta.Content || c.Delta.Reasoning || c.Delta.ReasoningContent || c.Delta.ToolCalls)
}

// nonEmpty records whether a JSON value has content, without decoding it.
type nonEmpty bool

func (n *nonEmpty) UnmarshalJSON(value []byte) error {
	*n = len(value) > len(`""`) && string(value) != "null"
	return nil
}

// timedReader records when its latest bytes arrived, so that parsing adds nothing to a chunk's time.
type timedReader struct {
	io.Reader
	conn     timestampSource // nil if the connection has no timestamps
	readTime time.Time
}

type timestampSource interface {
	// getAge returns how long before now the kernel received the bytes of the latest Read.
	getAge(now time.Time) time.Duration
}

func (r *timedReader) setConn(conn net.Conn) {
	if secure, isTLS := conn.(*tls.Conn); isTLS {
		conn = secure.NetConn()
	}
	r.conn, _ = conn.(timestampSource)
}

func (r *timedReader) Read(buffer []byte) (int, error) {
	count, err := r.Reader.Read(buffer)
	if count == 0 {
		return count, err
	}
	arrival := time.Now()
	if r.conn != nil {
		arrival = arrival.Add(-r.conn.getAge(arrival))
	}
	if arrival.After(r.readTime) { // the kernel's timestamps are from the wall clock, which can step
		r.readTime = arrival
	}
	return count, err
}

const (
	maxEventBytes = 4 << 20
	// MaxTokens limits the prompt and the output of one request.
	MaxTokens = 1 << 20
	// drainTimeout is the wait for the end of the body after [DONE], which lets the connection be reused.
	drainTimeout = 50 * time.Millisecond
)

// stream is one response being read.
type stream struct {
	Response
	client   *Client
	event    event
	finished bool // a finish_reason has arrived
}

// complete sends an encoded request, and times its chunks from start.
func (c *Client) complete(ctx context.Context, request encodedRequest, start time.Time) Response {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := time.AfterFunc(c.config.Timeout, func() { cancel(errTimeout) })
	defer timeout.Stop()

	reader := &timedReader{readTime: start}
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reader.setConn(info.Conn) }}
	httpResponse, failure := c.send(httptrace.WithClientTrace(ctx, trace), http.MethodPost, request.path, request.body)
	if failure != nil {
		return Response{Failure: failure}
	}
	defer httpResponse.Body.Close()
	reader.Reader = httpResponse.Body
	s := stream{client: c}
	s.ChunkTimes = make([]time.Duration, 0, min(request.maxTokens, 4096))
	s.Failure = s.read(ctx, reader, start, timeout)
	if s.Failure == nil && len(s.ChunkTimes) == 0 {
		s.Failure = c.newFailure(NoOutput, "the stream ended without content")
	}
	if !s.HasUsage {
		s.OutputTokens = len(s.ChunkTimes)
	}
	if s.FirstChunkTokens == 0 && len(s.ChunkTimes) > 0 {
		// Without usage in each chunk, assume that the first has the mean number of tokens.
		s.FirstChunkTokens = max(1, s.OutputTokens/len(s.ChunkTimes))
	}
	return s.Response
}

func (s *stream) read(ctx context.Context, reader *timedReader, start time.Time, timeout *time.Timer) *Failure {
	lines := bufio.NewScanner(reader)
	lines.Buffer(nil, maxEventBytes)
	var lastOutputTime time.Time
	hasEvents := false
	for lines.Scan() {
		if message, isError := bytes.CutPrefix(lines.Bytes(), []byte("error:")); isError { // llama-server's form
			return s.client.newFailure(ServerError, extractMessage(message))
		}
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		data = bytes.TrimSpace(data)
		if !isData || len(data) == 0 {
			continue
		}
		hasEvents = true
		if string(data) == "[DONE]" {
			timeout.Reset(drainTimeout)
			_, _ = io.Copy(io.Discard, reader) // a failure only prevents reuse of the connection
			return nil
		}
		chunkCount := len(s.ChunkTimes)
		if failure := s.addEvent(data, reader.readTime.Sub(start)); failure != nil {
			// After a read error, Scanner returns the incomplete last line.
			if failure.Cause == InvalidResponse && lines.Err() != nil {
				break
			}
			return failure
		}
		if len(s.ChunkTimes) > chunkCount && reader.readTime.After(lastOutputTime) {
			lastOutputTime = reader.readTime
			timeout.Reset(s.client.config.Timeout)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return s.client.newFailure(InvalidResponse, fmt.Sprintf("an event is larger than %d MiB", maxEventBytes>>20))
	case err != nil:
		return s.client.classify(ctx, err, TruncatedStream)
	case !hasEvents:
		return s.client.newFailure(InvalidResponse, "the body has no server-sent events")
	case !s.finished:
		return s.client.newFailure(TruncatedStream, "it ended without a finish_reason or [DONE]")
	}
	return nil
}

func (s *stream) addEvent(data []byte, arrival time.Duration) *Failure {
	e := &s.event
	clear(e.Choices[:cap(e.Choices)])
	*e = event{Choices: e.Choices[:0]}
	if err := json.Unmarshal(data, e); err != nil {
		return s.client.newFailure(InvalidResponse, "an event is not a completion chunk: "+string(data))
	}
	if e.Error || e.Object == "error" {
		return s.client.newFailure(ServerError, extractMessage(data))
	}
	if e.Usage.CompletionTokens > 0 {
		s.HasUsage = true
		s.OutputTokens = e.Usage.CompletionTokens
		s.PromptTokens = max(e.Usage.PromptTokens, 0)
		s.CachedTokens = max(e.Usage.Details.CachedTokens, 0)
	}
	if len(e.Choices) == 0 {
		return nil
	}
	choice := &e.Choices[0]
	if choice.FinishReason == "abort" || choice.FinishReason == "error" {
		return s.client.newFailure(ServerError, "finish_reason is "+choice.FinishReason)
	}
	s.finished = s.finished || choice.FinishReason != ""
	if !choice.hasOutput() {
		return nil
	}
	switch len(s.ChunkTimes) {
	case 0:
		s.FirstChunkTokens = max(e.Usage.CompletionTokens, 0)
	case MaxTokens:
		return s.client.newFailure(InvalidResponse, fmt.Sprintf("the stream has more than %d chunks", MaxTokens))
	}
	s.ChunkTimes = append(s.ChunkTimes, arrival)
	return nil
}
