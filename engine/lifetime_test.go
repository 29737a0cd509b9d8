package engine_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/decodelab/decodelab/engine"
)

func TestCloseFromCallback(t *testing.T) {
	for _, config := range []engine.Config{{}, {Stepwise: true}, {Draft: "reference"}} {
		config.Model, config.Device = "reference", "cpu"
		for _, callback := range []string{"OnText", "OnTokens"} {
			m, err := config.Load(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			closeModel := func() {
				if err := m.Close(); err != nil {
					t.Error(err)
				}
			}
			request := engine.Request{Rows: []engine.Row{{MaxNewTokens: 20}}, IgnoreEOS: true}
			if callback == "OnText" {
				request.OnText = func(int, string) { closeModel() }
			} else {
				request.OnTokens = func(int, []int) { closeModel() }
			}
			result, err := m.Generate(t.Context(), request)
			if err != nil || len(result.Rows[0].IDs) != 20 {
				t.Fatalf("%+v, %s: got %+v and the error %v, expected 20 tokens", config, callback, result, err)
			}
			if m.BackendModel() != nil {
				t.Errorf("%+v, %s: the model was not freed after its last request", config, callback)
			}
		}
	}
}

func TestCloseDuringConcurrentRequests(t *testing.T) {
	m, err := engine.Config{Model: "reference", Device: "cpu"}.Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var started, finished sync.WaitGroup
	for range 4 {
		started.Add(1)
		reportStarted := sync.OnceFunc(started.Done)
		finished.Go(func() {
			defer reportStarted()
			for {
				_, err := m.Generate(t.Context(), engine.Request{Rows: []engine.Row{{MaxNewTokens: 8}}})
				if err != nil {
					if !strings.Contains(err.Error(), "the model is closed") {
						t.Error(err)
					}
					return
				}
				reportStarted()
			}
		})
	}
	started.Wait()
	if err := m.Close(); err != nil || m.BackendModel() != nil {
		t.Errorf("Close returned %v before the model was freed", err)
	}
	finished.Wait()
}
