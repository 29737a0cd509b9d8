package analysis_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/decodelab/decodelab/analysis"
)

// The file stands for what users have stored. It must never be changed.
func TestRunFileVersion1(t *testing.T) {
	file := must(analysis.Open("testdata/runs-v1.jsonl"))
	runs := must(file.Runs())
	var rewritten bytes.Buffer
	if err := runs.Write(&rewritten); err != nil || rewritten.String() != string(file.Text) {
		t.Errorf("written again, with error %v:\n%s", err, &rewritten)
	}
	assertRows(t, runs.Table().Head(1),
		cells{decodeRate: 14. / (1 + 3), "prefill_s": 0.75, "end_to_end_s": 2.75, "threads": 1})
	c := must(analysis.Compare(runs))[0]
	if c.Ratio != 2.75/1.375 || !reflect.DeepEqual(c.Differences, []string{"threads 1 → 2", "generated ids differ"}) {
		t.Errorf("got %+v", c)
	}

	path := filepath.Join(t.TempDir(), "runs.jsonl")
	must(0, runs.Save(path))
	if err := (&analysis.Runs{}).Save(path); !errors.Is(err, fs.ErrExist) ||
		!bytes.Equal(must(os.ReadFile(path)), file.Text) {
		t.Errorf("saving over a file gives %v", err)
	}
}

// Version 1 stored a command arm's reported rate as one call without token counts.
func TestVersion1CommandArms(t *testing.T) {
	const header = `{"format":"decodelab.runs","version":1}` + "\n"
	for _, setup := range []string{
		`{"timed":"decode","batch":1,"new_tokens":8}`, `{"timed":"decode"}`, `{"timed":"prefill"}`,
		`{"timed":"decode step"}`, `{"timed":"time per output token"}`,
	} {
		text := header + `{"profile":{},"arm":"baseline","pair":"0","setup":` + setup + `,"calls":[{"seconds":3}]}` +
			"\n" +
			`{"profile":{},"arm":"candidate","pair":"0","setup":` + setup + `,"calls":[{"seconds":2}]}`
		assertRows(t, must(analysis.Compare(must(openText(t, text).Runs()))).Frame(),
			cells{"ratio": 1.5, "baseline_s": 3})
	}
}

func TestProfileValuesKeepTheirTypes(t *testing.T) {
	profile := analysis.Profile{"context": 512, "rate": 8., "scale": 0.5, "name": "7", "cached": true}
	var file bytes.Buffer
	runs := &analysis.Runs{Processes: []analysis.Process{{Profile: profile, Calls: []analysis.Call{{Seconds: 1}}}}}
	must(0, runs.Write(&file))
	if stored := must(analysis.File{Text: file.Bytes()}.Runs()).Processes[0].Profile; !reflect.DeepEqual(stored,
		profile) {
		t.Errorf("got %#v", stored)
	}
}

func TestAFailureIsKeptBesideALaterSuccess(t *testing.T) {
	const text = `{"format":"decodelab.runs","version":1}
{"profile":{"batch":1},"error":"out of memory"}
{"profile":{"batch":2},"error":"out of memory"}
{"profile":{"batch":1},"calls":[{"seconds":2}]}`
	assertRows(t, must(openText(t, text).Table()), cells{"batch": 1, "note": "out of memory"},
		cells{"batch": 2, "note": "out of memory"}, cells{"end_to_end_s": 2, "note": nil})
}
