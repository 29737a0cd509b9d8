package loadgen

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Range is a uniform distribution of token counts, including both ends.
type Range struct{ Min, Max int }

func (r Range) sample(random *rand.Rand) int { return r.Min + random.IntN(r.Max-r.Min+1) }

// Prompts generates the requests of a round.
type Prompts struct {
	// Request i takes its lengths from the ranges at index i, modulo their count.
	PromptTokens, NewTokens []Range
	// Dataset, if set, replaces generated text and PromptTokens.
	Dataset []Request
	// SharedPrefixTokens of each generated prompt are the same text, to measure a prefix cache.
	SharedPrefixTokens int
	// AllowCacheHits omits the unique tag.
	AllowCacheHits bool
	Sampling       Sampling
}

// Every prompt starts with a tag of a few words, so that it misses the server's prefix cache.
const tagTokens = 4

var nextTag atomic.Uint32

func init() { nextTag.Store(rand.Uint32()) }

// ReserveTags returns the first of count tags that this process has not used. The sequence starts at
// a random value, so that a repeated or resumed run does not reuse an earlier run's tags.
func ReserveTags(count int) uint32 { return nextTag.Add(uint32(count)) - uint32(count) }

// formatTag writes a number with words as digits. The least significant comes first, so
// consecutive tags differ in their first token.
func formatTag(tag uint32) string {
	words := make([]string, tagTokens)
	for i := range words {
		words[i] = tagWords[tag%uint32(len(tagWords))]
		tag /= uint32(len(tagWords))
	}
	return strings.Join(words, " ")
}

// Generate returns count requests, tagged from firstTag on. The rest of their text, and their
// lengths, depend only on seed.
func (p Prompts) Generate(count int, seed uint64, firstTag uint32) []Request {
	random := rand.New(rand.NewPCG(seed, 1))
	sharedPrefix := generateText(rand.New(rand.NewPCG(0, 0)), p.SharedPrefixTokens)
	order := random.Perm(len(p.Dataset))
	requests := make([]Request, count)
	for i := range requests {
		var prefix []string
		prefixTokens := p.SharedPrefixTokens
		if sharedPrefix != "" {
			prefix = append(prefix, sharedPrefix)
		}
		if !p.AllowCacheHits {
			prefix = append(prefix, formatTag(firstTag+uint32(i)))
			prefixTokens += tagTokens
		}
		var request Request
		if p.Dataset != nil {
			request = p.Dataset[order[i%len(order)]]
		} else {
			request.Prompt = generateText(random, p.PromptTokens[i%len(p.PromptTokens)].sample(random)-prefixTokens)
		}
		request.MaxTokens = cmp.Or(request.MaxTokens, p.NewTokens[i%len(p.NewTokens)].sample(random))
		request.Sampling = p.Sampling
		requests[i] = request.prepend(strings.Join(prefix, " "))
	}
	return requests
}

// prepend inserts text before the prompt, or before the content of the first message.
func (r Request) prepend(text string) Request {
	if text == "" {
		return r
	}
	if r.Messages == nil {
		r.Prompt = strings.TrimSuffix(text+" "+r.Prompt, " ")
		return r
	}
	first := maps.Clone(r.Messages[0])
	switch content := first["content"].(type) {
	case string:
		first["content"] = text + " " + content
	case []any:
		first["content"] = slices.Concat([]any{map[string]any{"type": "text", "text": text}}, content)
	default:
		first["content"] = text
	}
	r.Messages = slices.Concat([]Message{first}, r.Messages[1:])
	return r
}

const maxDatasetBytes = 1 << 30

// ReadDataset reads a JSON Lines file. Each line is a string, or an object with "prompt", "text" or
// "messages", and optionally "max_tokens" or "output_tokens".
func ReadDataset(path string) ([]Request, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxDatasetBytes {
		return nil, fmt.Errorf("%s has %d MiB; the limit for prompts is %d MiB", path, info.Size()>>20, maxDatasetBytes>>20)
	}
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, 64<<20)
	var requests []Request
	for number := 1; lines.Scan(); number++ {
		line := strings.TrimSpace(lines.Text())
		if line == "" {
			continue
		}
		request, err := parseDatasetLine(line)
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, number, err)
		}
		requests = append(requests, request)
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if requests == nil {
		return nil, fmt.Errorf("%s has no prompts", path)
	}
	return requests, nil
}

func parseDatasetLine(line string) (Request, error) {
	var record struct {
		Prompt, Text string
		Messages     []Message
		MaxTokens    int `json:"max_tokens"`
		OutputTokens int `json:"output_tokens"`
	}
	var target any = &record
	if line[0] == '"' {
		target = &record.Prompt
	}
	if err := json.Unmarshal([]byte(line), target); err != nil {
		return Request{}, fmt.Errorf("expected one JSON object or string on each line: %w", err)
	}
	request := Request{Prompt: cmp.Or(record.Prompt, record.Text), MaxTokens: cmp.Or(record.MaxTokens, record.OutputTokens)}
	if len(record.Messages) > 0 && record.Messages[0] != nil {
		request.Messages = record.Messages
	}
	if request.Prompt == "" && request.Messages == nil {
		return request, errors.New(`it has no "prompt", "text" or "messages"`)
	}
	if request.MaxTokens < 0 || request.MaxTokens > MaxTokens {
		return request, fmt.Errorf("max_tokens is %d; expected 1 to %d", request.MaxTokens, MaxTokens)
	}
	return request, nil
}
