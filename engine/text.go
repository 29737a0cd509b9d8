package engine

import (
	"context"
	"fmt"
)

// Encode converts text to the model's token ids.
func (m *Model) Encode(text string) ([]int, error) {
	if m.tokenizer == nil {
		return nil, m.errNoTokenizer()
	}
	return m.tokenizer.Encode(text)
}

// Decode converts ids to text, without special tokens.
func (m *Model) Decode(ids []int) (string, error) {
	if m.tokenizer == nil {
		return "", m.errNoTokenizer()
	}
	return m.tokenizer.Decode(nil, ids), nil
}

// Complete prints the prompt and its greedy continuation to standard output, as the
// tokens arrive. Generate returns them instead.
func (m *Model) Complete(ctx context.Context, prompt string, maxNewTokens int) error {
	pendingPrompt := prompt
	_, err := m.Generate(ctx, Request{
		Rows: []Row{{Prompt: prompt, MaxNewTokens: maxNewTokens}},
		OnText: func(_ int, text string) {
			fmt.Print(pendingPrompt, text)
			pendingPrompt = ""
		},
	})
	if err == nil {
		fmt.Println(pendingPrompt)
	}
	return err
}

func (g *generation) streamText(onText func(row int, text string)) (finish func()) {
	for r, row := range g.Rows {
		emit := func(text string) { g.model.lifetime.runCallback(func() { onText(r, text) }) }
		g.streams = append(g.streams, g.model.tokenizer.NewStream(row.PromptIDs, emit))
	}
	return func() {
		for _, stream := range g.streams {
			stream.Close()
		}
	}
}

func (m *Model) errNoTokenizer() error {
	cause := "it has no tokenizer.json"
	if m.info.NoWeights {
		cause = "it was loaded without weights"
	}
	return fmt.Errorf("model %q cannot tokenize text because %s; give the prompt as ids", m.info.Model, cause)
}
