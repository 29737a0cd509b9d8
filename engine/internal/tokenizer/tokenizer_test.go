package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/engine/internal/hub"
)

// load downloads a name that contains a slash from Hugging Face.
func load(t testing.TB, name string) *Tokenizer {
	path := "testdata/" + name + ".json"
	var err error
	if strings.Contains(name, "/") {
		if testing.Short() {
			t.Skip("downloads a tokenizer")
		}
		path, err = hub.Open(name).Fetch(t.Context(), "tokenizer.json")
	}
	data, readErr := os.ReadFile(path)
	tokenizer, parseErr := Parse(data)
	if err := cmp.Or(err, readErr, parseErr); err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func TestMatchesTokenizers(t *testing.T) {
	var expected struct {
		Texts []string
		Sums  map[string][][2]uint32
	}
	data, err := os.ReadFile("testdata/expected.json")
	err = cmp.Or(err, json.Unmarshal(data, &expected))
	if err != nil || len(expected.Texts) < 1000 || len(expected.Sums) < 10 {
		t.Fatalf("%d texts for %d tokenizers, error %v", len(expected.Texts), len(expected.Sums), err)
	}
	for name, sums := range expected.Sums {
		t.Run(name, func(t *testing.T) {
			tokenizer := load(t, name)
			for i, text := range expected.Texts {
				ids, err := tokenizer.Encode(text)
				if err != nil || crc32.ChecksumIEEE([]byte(strings.Trim(fmt.Sprint(ids), "[]"))) != sums[i][0] {
					t.Fatalf("%q should not give %v, error %v", text, ids, err)
				}
				if decoded := tokenizer.Decode(nil, ids); crc32.ChecksumIEEE([]byte(decoded)) != sums[i][1] {
					t.Fatalf("%q should not come back as %q", text, decoded)
				}
			}
		})
	}
}

func TestContinuationKeepsLeadingSpace(t *testing.T) {
	tokenizer := load(t, "llama2")
	start, _ := tokenizer.Encode("the")
	next, _ := tokenizer.Encode("weather")
	if got := tokenizer.Decode(start, next); got != " weather" {
		t.Errorf("got %q", got)
	}
}

func TestUnknownComponentsAreNamed(t *testing.T) {
	for key, kind := range map[string]string{
		"normalizer": "Precompiled", "pre_tokenizer": "Whitespace", "post_processor": "BertProcessing",
		"decoder": "WordPiece", "model": "Unigram",
	} {
		const template = `{"decoder": {"type": "Fuse"}, "model": {"vocab": {}}, %q: {"type": %q}}`
		_, err := Parse(fmt.Appendf(nil, template, key, kind))
		if expected := fmt.Sprintf("the %s %q is not supported", key, kind); err == nil || err.Error() != expected {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}

// BenchmarkEncode's MB/s should not fall as the text grows.
func BenchmarkEncode(b *testing.B) {
	for _, name := range []string{"openai-community/gpt2", "llama3", "llama2"} {
		tokenizer := load(b, name)
		for _, unit := range []string{"the weather, ", "theweather", " ", "1"} {
			for _, size := range []int{1 << 14, 1 << 20} {
				b.Run(fmt.Sprintf("%s/%q/%d", name, unit, size), func(b *testing.B) {
					text := strings.Repeat(unit, size/len(unit))
					b.SetBytes(int64(len(text)))
					for b.Loop() {
						if _, err := tokenizer.Encode(text); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}

func TestStreamNeverSplitsACharacter(t *testing.T) {
	const text = "é世🙂!"
	tokenizer := Bytes()
	ids, err := tokenizer.Encode(text)
	if err != nil {
		t.Fatal(err)
	}
	var parts []string
	stream := tokenizer.NewStream(nil, func(part string) { parts = append(parts, part) })
	for _, id := range append(ids, ids[0]) {
		stream.Write([]int{id})
	}
	stream.Close()
	if strings.Join(parts, "|") != "é|世|🙂|!|\uFFFD" {
		t.Errorf("got %q", parts)
	}
}
