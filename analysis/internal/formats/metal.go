package formats

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/goccy/go-json"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

const metalSchema = "aner.metal-greedy-evidence/1"

type metalEvidence struct {
	Schema      string
	Experiments []struct {
		Capture      string
		Summary      struct{ Summary []metalSummary }
		Observations struct{ Records []metalProcess } `json:"natural_observations"`
	}
	Specialization struct {
		Summary []metalSummary
		Records []metalProcess
	} `json:"specialization_comparison"`
}

type metalSummary struct {
	Profile  schema.Profile
	Ratio    float64               `json:"baseline_over_candidate_ratio_of_medians"`
	PreRatio float64               `json:"pre_over_specialized_ratio_of_medians"`
	Interval [2]float64            `json:"whole_process_pair_bootstrap_percentile95"`
	Medians  map[string]float64    `json:"median_seconds"`
	Extremes map[string][2]float64 `json:"min_max_seconds"`
	Calls    int                   `json:"calls_per_implementation"`
	Memory   map[string]map[string]int
}

type metalProcess struct {
	Outer          int
	Implementation string
	Profile        schema.Profile
	Records        []struct {
		Device        string
		Width, Layers int
		PromptLengths []int `json:"prompt_lengths"`
		MaxNewTokens  []int `json:"budgets"`
		Seconds       float64
		IDs           [][]int `json:"output_ids"`
		Memory        map[string]int
		Statistics    map[string]any
	}
}

var metalArms = map[string]schema.Arm{
	"baseline": schema.Baseline, "pre_specialization": schema.Baseline,
	"candidate": schema.Candidate, "specialized": schema.Candidate,
}

// parseMetal flattens the captures and the specialization study. The profile key "capture" tells them apart.
func (p *parser) parseMetal() error {
	text := p.Text
	if start := findJSONStart(text); text[start] == '|' {
		text = []byte(removeTableBars(string(text[start:])))
	}
	text = text[findJSONStart(text):]
	var evidence metalEvidence
	// The standard decoder would take two thirds of an audit's time. It only describes syntax errors.
	if err := json.Unmarshal(text, &evidence); err != nil {
		if _, syntaxErr := parseJSON(string(text)); syntaxErr != nil {
			return newSyntaxError(string(text), 1, syntaxErr)
		}
		return err
	}
	if evidence.Schema != metalSchema {
		return fmt.Errorf("the schema is %q; expected %q", evidence.Schema, metalSchema)
	}
	var summaries []metalSummary
	addCapture := func(capture string, reported []metalSummary, records []metalProcess) {
		withCapture := func(profile schema.Profile) schema.Profile {
			extended := schema.Profile{"capture": capture}
			maps.Copy(extended, profile)
			return extended
		}
		for _, summary := range reported {
			summary.Profile = withCapture(summary.Profile)
			summaries = append(summaries, summary)
		}
		for _, record := range records {
			p.Processes = append(p.Processes, record.convert(withCapture(record.Profile)))
		}
	}
	for _, experiment := range evidence.Experiments {
		addCapture(experiment.Capture, experiment.Summary.Summary, experiment.Observations.Records)
	}
	addCapture("specialization", evidence.Specialization.Summary, evidence.Specialization.Records)
	if err := validateProcesses(p.Processes); err != nil {
		return err
	}
	if p.audit != nil {
		p.auditMetal(summaries)
	}
	return nil
}

// convert gives no decode rate, because the evidence times only complete requests.
func (m metalProcess) convert(profile schema.Profile) schema.Process {
	process := schema.Process{
		Profile:  profile,
		Arm:      cmp.Or(metalArms[m.Implementation], schema.Arm(m.Implementation)),
		Pair:     strconv.Itoa(m.Outer),
		Counters: map[string]int{},
	}
	for _, call := range m.Records {
		process.Calls = append(process.Calls, schema.Call{Seconds: call.Seconds})
		for name, bytes := range call.Memory {
			process.Counters[name] = max(process.Counters[name], bytes)
		}
		for name, value := range call.Statistics {
			if count, ok := value.(float64); ok {
				process.Counters[name] = int(count)
			}
		}
	}
	if len(m.Records) > 0 {
		call := m.Records[0]
		process.IDs = schema.DigestIDs(call.IDs)
		process.Setup = schema.Setup{
			Tool: "aner", Timed: schema.TimedRequest, Weights: "random", Hardware: "Mac", Device: call.Device,
			DType: "f32",
			Model: fmt.Sprintf("reference, width %d, %d layers", call.Width, call.Layers),
		}.WithRows(call.PromptLengths, call.MaxNewTokens)
	}
	return process
}

func (p *parser) auditMetal(summaries []metalSummary) {
	byProfile := map[string][]*schema.Process{}
	for _, group := range schema.GroupByProfile(schema.Pointers(p.Processes)) {
		byProfile[schema.EncodeKey(group[0].Profile)] = group
	}
	for _, summary := range summaries {
		var findings []schema.Finding
		values, err := summary.recompute(byProfile[schema.EncodeKey(summary.Profile)])
		if err != nil {
			findings = append(findings,
				schema.Finding{Profile: summary.Profile, Figure: "raw timings", Problem: err.Error()})
		}
		schema.CheckSummary(p.audit, summary.Profile, values, findings...)
	}
}

func (s metalSummary) recompute(processes []*schema.Process) (values []schema.AuditedValue, err error) {
	if len(processes) == 0 {
		return nil, errors.New("there are none")
	}
	pairs, err := schema.MatchPairs(processes)
	if err != nil {
		return nil, err
	}
	estimate, err := schema.ComparePairs(pairs, schema.Time, 1)
	if err != nil {
		return nil, err
	}
	add := func(name string, reported, recomputed float64) {
		values = append(values, schema.AuditedValue{Name: name, Reported: reported, Recomputed: recomputed})
	}
	add("ratio", cmp.Or(s.Ratio, s.PreRatio), estimate.Ratio)
	add("percentile95 low", s.Interval[0], estimate.Percentile95[0])
	add("percentile95 high", s.Interval[1], estimate.Percentile95[1])

	medians := map[schema.Arm]float64{
		schema.Baseline:  estimate.BaselineMedian,
		schema.Candidate: estimate.CandidateMedian,
	}
	seconds := map[schema.Arm][]float64{}
	for _, process := range processes {
		seconds[process.Arm] = append(seconds[process.Arm], process.TimedSeconds()...)
	}
	for _, name := range slices.Sorted(maps.Keys(metalArms)) {
		arm := metalArms[name]
		if median, found := s.Medians[name]; found {
			add(name+" median", median, medians[arm])
			if s.Calls > 0 {
				add(name+" calls", float64(s.Calls), float64(len(seconds[arm])))
			}
		}
		for _, counter := range slices.Sorted(maps.Keys(s.Memory[name])) {
			maxBytes := 0
			for _, process := range processes {
				if process.Arm == arm {
					maxBytes = max(maxBytes, process.Counters[counter])
				}
			}
			add(name+" "+counter, float64(s.Memory[name][counter]), float64(maxBytes))
		}
		if extremes, found := s.Extremes[name]; found {
			add(name+" minimum", extremes[0], slices.Min(seconds[arm]))
			add(name+" maximum", extremes[1], slices.Max(seconds[arm]))
		}
	}
	return values, nil
}
