// Package loadgen sends streaming requests to an OpenAI-compatible server, and records the
// arrival time of every chunk.
package loadgen

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/goccy/go-json"
)

// Config describes a server.
type Config struct {
	// URL is the API's base, such as http://localhost:8000/v1, or one of its two completion endpoints.
	URL   string
	Model string
	Chat  bool
	// APIKeyVariable names the environment variable that has the API key.
	APIKeyVariable string
	// ExtraBody is merged into each request's JSON. A nil value removes the field.
	ExtraBody map[string]any
	// Timeout is the longest wait for a request's next output.
	Timeout time.Duration
}

// Client sends requests to one server. It uses no proxy and follows no redirect, so the API key
// reaches only the configured host.
type Client struct {
	config    Config
	baseURL   url.URL
	apiKey    string
	transport *http.Transport
}

// ParseURL returns the API's base URL, and whether rawURL names the chat endpoint.
// Its errors omit rawURL, which may contain a secret.
func ParseURL(rawURL string) (base url.URL, isChat bool, err error) {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return base, false, errors.New("the server URL is invalid; expected a form like http://localhost:8000/v1")
	}
	if parsed.User != nil {
		return base, false, errors.New("the server URL contains credentials; put the API key in an environment variable")
	}
	path, isChat := strings.CutSuffix(strings.TrimRight(parsed.Path, "/"), "/chat/completions")
	if parsed.Path == "" || parsed.Path == "/" {
		path = "/v1"
	}
	parsed.Path = strings.TrimSuffix(path, "/completions")
	parsed.RawPath = ""
	return *parsed, isChat, nil
}

// NewClient validates config. It opens no connection.
func NewClient(config Config) (*Client, error) {
	baseURL, isChat, err := ParseURL(config.URL)
	if err != nil {
		return nil, err
	}
	if config.Timeout <= 0 {
		return nil, fmt.Errorf("the timeout is %v; expected a positive duration", config.Timeout)
	}
	config.Chat = config.Chat || isChat
	return &Client{
		config:  config,
		baseURL: baseURL,
		apiKey:  strings.TrimSpace(os.Getenv(config.APIKeyVariable)),
		transport: &http.Transport{
			// With HTTP/1.1 each stream has its own connection, so none is blocked by another.
			TLSNextProto:        map[string]func(string, *tls.Conn) http.RoundTripper{},
			DialContext:         dial,
			MaxIdleConnsPerHost: MaxConcurrency,
			DisableCompression:  true,
		},
	}, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return enableTimestamps(conn), nil
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Failure is why a request did not complete. It never contains the API key or the URL's query.
type Failure struct {
	// Cause is "HTTP " and a status code, or one of the constants below.
	Cause  string
	Detail string
}

// The causes other than an HTTP status.
const (
	ConnectionRefused = "connection refused"
	ConnectionError   = "connection error"
	Timeout           = "timeout"
	TruncatedStream   = "truncated stream"
	InvalidResponse   = "invalid response"
	ServerError       = "server error"
	NoOutput          = "no output"
)

func (f *Failure) Error() string {
	if f.Detail == "" {
		return f.Cause
	}
	return f.Cause + ": " + f.Detail
}

// newFailure removes the API key from detail, and shortens it to one line.
func (c *Client) newFailure(cause, detail string) *Failure {
	const maxDetailLength = 300
	for _, secret := range []string{c.apiKey, c.baseURL.RawQuery} {
		if secret != "" {
			detail = strings.ReplaceAll(detail, secret, "…")
		}
	}
	detail = strings.Join(strings.Fields(strings.ToValidUTF8(detail, "")), " ")
	detail = strings.ReplaceAll(detail, "\x1b", "")
	return &Failure{cause, fmt.Sprintf("%.*s", maxDetailLength, detail)}
}

var errTimeout = errors.New("timeout")

// classify converts an error of the connection. fallbackCause is for any other than a timeout or a refusal.
func (c *Client) classify(ctx context.Context, err error, fallbackCause string) *Failure {
	switch {
	case errors.Is(context.Cause(ctx), errTimeout):
		return c.newFailure(Timeout, fmt.Sprintf("no output for %v", c.config.Timeout))
	case errors.Is(err, syscall.ECONNREFUSED):
		return c.newFailure(ConnectionRefused, "no server is listening on port "+c.port())
	}
	// These wrappers name the host and its addresses, which run files must not store.
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return c.newFailure(fallbackCause, "DNS lookup: "+dnsErr.Err)
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		err = opErr.Err
	}
	return c.newFailure(fallbackCause, strings.ReplaceAll(err.Error(), c.baseURL.Hostname(), "the host"))
}

func (c *Client) port() string {
	if c.baseURL.Scheme == "https" {
		return cmp.Or(c.baseURL.Port(), "443")
	}
	return cmp.Or(c.baseURL.Port(), "80")
}

// send returns a response with status 200, or a failure.
func (c *Client) send(ctx context.Context, method, path string, body []byte) (*http.Response, *Failure) {
	endpoint := c.baseURL
	endpoint.Path += path
	request, err := http.NewRequestWithContext(ctx, method, endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return nil, c.newFailure(ConnectionError, err.Error())
	}
	request.Header.Set("User-Agent", "decodelab")
	request.Header.Set("Content-Type", "application/json")
	// A nil value is not sent. It lets net/http retry when the server has closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	if c.apiKey != "" {
		request.Header.Set("Authorization", "Bearer "+c.apiKey)
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, c.classify(ctx, err, ConnectionError)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	return nil, c.newFailure(fmt.Sprint("HTTP ", response.StatusCode), c.explainStatus(response))
}

func (c *Client) explainStatus(response *http.Response) string {
	const maxErrorBytes = 64 << 10
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // a partial message is still useful
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		// The body is omitted, because some servers quote a part of the key in it.
		if c.apiKey == "" {
			return "the server requires an API key; set " + c.config.APIKeyVariable
		}
		return "the server rejected the API key in " + c.config.APIKeyVariable
	case status == http.StatusNotFound:
		return fmt.Sprintf("check the URL's path and the model name %q: %s", c.config.Model, extractMessage(body))
	case status/100 == 3:
		return "redirects are not followed; use the final URL"
	}
	return extractMessage(body)
}

// extractMessage returns the message of an OpenAI-style error, or else the whole body.
func extractMessage(body []byte) string {
	var parsed struct {
		Message string
		Error   struct{ Message string }
	}
	_ = json.Unmarshal(body, &parsed) // any other body is returned unchanged
	return cmp.Or(parsed.Error.Message, parsed.Message, string(body))
}

// Model is an entry of the server's model list, without the fields that change between calls.
type Model struct {
	ID          string          `json:"id"`
	OwnedBy     string          `json:"owned_by"`
	Root        string          `json:"root"`
	MaxModelLen int             `json:"max_model_len"`
	Meta        json.RawMessage `json:"meta"`
}

// FindModel returns the entry of the configured model, or of the only model if none is configured.
// It fails if the server is unreachable or rejects the API key, but not if it has no model list.
func (c *Client) FindModel(ctx context.Context) (Model, error) {
	const maxListBytes = 16 << 20
	ctx, cancel := context.WithTimeoutCause(ctx, c.config.Timeout, errTimeout)
	defer cancel()
	var list struct{ Data []Model }
	response, failure := c.send(ctx, http.MethodGet, "/models", nil)
	if failure == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(io.LimitReader(response.Body, maxListBytes)).Decode(&list) // the list is optional
	} else if failure.Cause == "HTTP 401" || !strings.HasPrefix(failure.Cause, "HTTP") {
		return Model{}, failure
	}
	var ids []string
	for _, model := range list.Data {
		if model.ID == c.config.Model || c.config.Model == "" && len(list.Data) == 1 {
			return model, nil
		}
		ids = append(ids, model.ID)
	}
	if c.config.Model == "" {
		return Model{}, fmt.Errorf("a model name is required; the server lists %d models %.80q",
			len(ids), ids[:min(len(ids), 10)])
	}
	if len(list.Data) == 1 { // llama-server accepts any name for its one model
		list.Data[0].ID = c.config.Model
		return list.Data[0], nil
	}
	return Model{ID: c.config.Model}, nil
}

// encodeBody returns the endpoint's path and the request's JSON.
func (c *Client) encodeBody(request Request) (path string, body []byte, err error) {
	fields := map[string]any{
		"model":          c.config.Model,
		"stream":         true,
		"stream_options": map[string]bool{"include_usage": true, "continuous_usage_stats": true},
		"max_tokens":     request.MaxTokens,
		"temperature":    request.Temperature,
	}
	if request.TopK > 0 {
		fields["top_k"] = request.TopK
	}
	if request.TopP > 0 {
		fields["top_p"] = request.TopP
	}
	if !request.StopAtEOS {
		fields["ignore_eos"] = true
	}
	path = "/chat/completions"
	switch {
	case request.Messages != nil:
		fields["messages"] = request.Messages
	case c.config.Chat:
		fields["messages"] = []Message{{"role": "user", "content": request.Prompt}}
	default:
		path = "/completions"
		fields["prompt"] = request.Prompt
	}
	maps.Copy(fields, c.config.ExtraBody)
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	body, err = json.Marshal(fields)
	return path, body, err
}
