package analysis_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/datasets"
)

func ExampleFile_Audit() {
	fmt.Println(must(datasets.MetalEvidence().Audit()))
	// Output: 88 of 88 summaries are reproduced from the raw timings
}

func getJSONValue(value any, path ...any) any {
	for _, step := range path {
		if index, ok := step.(int); ok {
			value = value.([]any)[index]
		} else {
			value = value.(map[string]any)[step.(string)]
		}
	}
	return value
}

func TestAuditFindsAlteredTimings(t *testing.T) {
	for _, path := range [][]any{
		{"experiments", 0, "natural_observations", "records", 0},
		{"experiments", 2, "natural_observations", "records", 101},
		{"specialization_comparison", "records", 5},
	} {
		var evidence any
		must(0, json.Unmarshal(datasets.MetalEvidence().Text, &evidence))
		process := getJSONValue(evidence, path...)
		for _, call := range getJSONValue(process, "records").([]any) {
			call.(map[string]any)["seconds"] = 1.5 * getJSONValue(call, "seconds").(float64)
		}
		audit := must(analysis.File{Text: must(json.Marshal(evidence))}.Audit())
		if audit.Checked != 88 || audit.Failed != 1 ||
			audit.Findings[0].Profile["case"] != getJSONValue(process, "profile", "case") {
			t.Errorf("%v: %v", path, audit)
		}
	}
}

func TestAuditFindings(t *testing.T) {
	wrongDeviation := strings.NewReplacer(`"stdev": 2`, `"stdev": 2.83`, "1, 2, 1, 2, 9",
		"1, 2").Replace(duplicatedReport)
	for finding, file := range map[string]analysis.File{
		"":                            datasets.GemmaReport(),
		"91.60 tokens/s and not 90.0": datasets.OptimumReport(),
		"7 values pile up for 4":      {Text: []byte(duplicatedReport)},
		"latency.stdev":               {Text: []byte(wrongDeviation)},
		"avg_ts":                      {Text: []byte(strings.Replace(llamaJSON, "6.666667", "5", 1))},
	} {
		if audit := must(file.Audit()); len(audit.Findings) != min(1, len(finding)) ||
			!strings.Contains(audit.String(), finding) {
			t.Errorf("expected %q in: %v", finding, audit)
		}
	}
}
