package engine_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/engine"
)

func testSpeculation(t *testing.T, device string) {
	for _, c := range []struct {
		model, draft string
		depth        int
		// At temperature 0, accepts requires an accepted draft token, and rejects a rejected one.
		accepts, rejects bool
	}{
		{"reference-128", "reference-128", 3, true, false},
		{"reference-128", "reference", 3, false, true},
		{"reference-128", "lookup", 3, false, true},
		{"reference-eos30", "lookup", 1, true, false},
		{"reference-eos30", "reference-eos33", 7, true, true},
	} {
		plain := load(t, engine.Config{Model: c.model, Device: "reference"})
		m := load(t, engine.Config{Model: c.model, Device: device, Draft: c.draft, DraftDepth: c.depth})
		isOwnDraft := c.draft == c.model
		for _, temperature := range []float64{0, 0.7} {
			request := newRaggedRequest(m)
			request.Rows[7].MaxNewTokens = 50 // to the end of the context
			request.IgnoreEOS = isOwnDraft
			request.Temperature, request.TopK = temperature, 8
			got, expected := generate(t, m, request), generate(t, plain, request)
			if !reflect.DeepEqual(got.Rows, expected.Rows) {
				t.Errorf("%+v at temperature %v:\n got %v\nexpected %v", c, temperature, got.Rows, expected.Rows)
			}
			counters := got.Counters
			// After the first token, each of 13 forward passes yields up to 4 of the longest row's 49 others.
			if isOwnDraft && (counters.Accepted == 0 || counters.Accepted != counters.Drafted || counters.Forwards != 1+13) {
				t.Errorf("%+v at temperature %v: expected all drafts to be accepted, got %+v", c, temperature, counters)
			}
			if temperature > 0 {
				continue
			}
			if c.accepts && (counters.Accepted == 0 || counters.Forwards >= expected.Counters.Forwards) {
				t.Errorf("%+v: expected accepted drafts and under %d forwards, got %+v", c, expected.Counters.Forwards, counters)
			}
			if c.rejects && counters.Accepted == counters.Drafted {
				t.Errorf("%+v: expected a rejected draft, got %+v", c, counters)
			}
		}
	}
}

func TestDraftVocabularyMustMatch(t *testing.T) {
	_, err := engine.Config{Model: "reference", Draft: "reference-vocab300"}.Load(t.Context())
	if err == nil || !strings.Contains(err.Error(), "has 300 tokens, and reference has 259") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkSpeculation interleaves speculative and plain decoding, on a copying task and on free generation.
func BenchmarkSpeculation(b *testing.B) {
	passage := readStory()[:600]
	copyPrompt := passage + "\n\nThe same text again:\n\n" + passage[:40]
	for task, prompt := range map[string]string{"copy": copyPrompt, "generate": passage} {
		for _, depth := range []int{2, 4, 7} {
			b.Run(fmt.Sprintf("%s/depth=%d", task, depth), func(b *testing.B) {
				plain := load(b, engine.Config{Model: smolLM})
				m := load(b, engine.Config{Model: smolLM, Draft: "lookup", DraftDepth: depth})
				request := engine.Request{Rows: []engine.Row{{Prompt: prompt, MaxNewTokens: 96}}, IgnoreEOS: true}
				var plainSeconds, speculativeSeconds, acceptanceRate float64
				for b.Loop() {
					expected, got := generate(b, plain, request), generate(b, m, request)
					if !reflect.DeepEqual(got.Rows, expected.Rows) {
						b.Fatal("the ids differ")
					}
					plainSeconds += expected.Decode.Seconds()
					speculativeSeconds += got.Decode.Seconds()
					acceptanceRate = float64(got.Counters.Accepted) / float64(got.Counters.Drafted)
				}
				b.ReportMetric(float64(b.N*95)/speculativeSeconds, "tokens/s")
				b.ReportMetric(plainSeconds/speculativeSeconds, "speed-up")
				b.ReportMetric(acceptanceRate, "accepted")
			})
		}
	}
}
