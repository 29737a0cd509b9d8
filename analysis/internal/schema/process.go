// Package schema defines the one result type that every reader produces, and from which tables,
// comparisons and exports are derived.
package schema

import (
	"fmt"
	"slices"

	"github.com/decodelab/decodelab/analysis/stats"
)

// Arm is a side of a comparison. It is empty in a benchmark of one configuration.
type Arm string

// The two arms.
const (
	Baseline  Arm = "baseline"
	Candidate Arm = "candidate"
)

// Process is what one process measured for one workload. Its JSON form is a line of a run file.
type Process struct {
	Profile Profile `json:"profile"`
	Arm     Arm     `json:"arm,omitempty"`
	// Pair matches a baseline process with a candidate process of the same profile.
	Pair  string `json:"pair,omitempty"`
	Setup Setup  `json:"setup"`
	// IDs is a digest of the generated tokens, and Weights of the model's weights, if known.
	IDs     string `json:"ids_sha256,omitempty"`
	Weights string `json:"weights_sha256,omitempty"`

	// Calls are the raw timings, with their token counts.
	Calls []Call `json:"calls"`
	// Independent means that each call ran in a separate OS process, as hyperfine's runs do.
	Independent bool `json:"independent,omitempty"`
	// Round is the raw timings of a serving benchmark, which has no Calls.
	Round *Round `json:"round,omitempty"`
	// Reported are the tool's values for the metrics that Calls and Round do not give.
	Reported []Measurement `json:"reported,omitempty"`
	// Error is the cause of a failure. A failed process has no timings.
	Error string `json:"error,omitempty"`
	// Note describes a correction, or a difference from the standard definition of a metric.
	Note string `json:"note,omitempty"`

	Build   string  `json:"build,omitempty"`
	Machine Machine `json:"machine,omitzero"`
	// GPUKernels has the version of the GPU kernels, and the launch configurations that were chosen.
	GPUKernels  string  `json:"gpu_kernels,omitempty"`
	LoadSeconds float64 `json:"load_seconds,omitempty"`
	// HostBytes is the process's resident memory. DeviceBytes is that of the model and one request.
	HostBytes   int64 `json:"host_bytes,omitempty"`
	DeviceBytes int64 `json:"device_bytes,omitempty"`
	// PrefillEnergy and DecodeEnergy are for one call.
	PrefillEnergy Joules `json:"prefill_joules,omitzero"`
	DecodeEnergy  Joules `json:"decode_joules,omitzero"`

	// Settings are tool-specific. Processes that differ in one are not repeats. Readers share
	// one map between processes, so copy it before a change.
	Settings map[string]string `json:"settings,omitempty"`
	// Counters are tool-specific counts for one call.
	Counters map[string]int `json:"counters,omitempty"`

	Origin Origin `json:"-"`
}

// Origin is what a reader knows about a result but a run file does not store.
type Origin struct {
	Source string // the file's name
	// Line is the result's 1-based line in another tool's file. It is 0 in formats that record
	// the boundaries between processes.
	Line int
	// Section is the headings and the caption above the result in a Markdown document.
	Section string
	// ModelPath is the model file with its directory.
	ModelPath string
	// SharedExtra and Extra are the tool-specific columns. Results with equal settings share SharedExtra.
	SharedExtra, Extra []NamedValue
}

// NamedValue is one cell of a table. Value is an int, float64, bool, string or nil.
type NamedValue struct {
	Name  string
	Value any
}

// Call is one timed request.
type Call struct {
	// Seconds covers what Setup.Timed names.
	Seconds float64 `json:"seconds"`
	// PrefillSeconds lasts until every sequence has its first token. DecodeTokens are those after
	// each sequence's first, and took DecodeSeconds. Each is 0 if unknown.
	PrefillSeconds float64 `json:"prefill_seconds,omitempty"`
	DecodeSeconds  float64 `json:"decode_seconds,omitempty"`
	DecodeTokens   int     `json:"decode_tokens,omitempty"`
	// PrefillTokens is set only if it differs from Setup.Batch × Setup.PromptTokens.
	PrefillTokens int `json:"prefill_tokens,omitempty"`
	// Chunks divide the decode at the host's synchronization points.
	Chunks []Chunk `json:"chunks,omitempty"`
}

// Chunk is a run of decode steps that was timed as a unit.
type Chunk struct {
	Steps   int     `json:"steps"`
	Seconds float64 `json:"seconds"`
}

// Machine describes a computer without identifying it.
type Machine struct {
	Processor   string `json:"processor,omitempty"`
	Cores       int    `json:"cores,omitempty"`
	MemoryBytes int64  `json:"memory_bytes,omitempty"`
	System      string `json:"system,omitempty"`
	// Driver is the GPU driver's version, with its libraries.
	Driver string `json:"driver,omitempty"`
}

// Joules is the energy used by each component. It is 0 for a component without a meter.
type Joules struct {
	CPU float64 `json:"cpu,omitempty"`
	RAM float64 `json:"ram,omitempty"`
	GPU float64 `json:"gpu,omitempty"`
}

// JoulesPerKWh converts between the units of Joules and of other tools' reports.
const JoulesPerKWh = 3.6e6

// Total is the sum over the metered components.
func (j Joules) Total() float64 { return j.CPU + j.RAM + j.GPU }

// HasTimings is false for a failed process, and for a result such as an accuracy score.
func (p *Process) HasTimings() bool {
	return len(p.Calls) > 0 || p.Round != nil || len(p.Reported) > 0
}

// Validate returns an error unless p has failed or has usable timings.
func (p *Process) Validate() error {
	if !p.HasTimings() && p.Error == "" {
		return fmt.Errorf("%s has no timed calls", p.describe())
	}
	for _, call := range p.Calls {
		if !stats.IsTime(call.Seconds) {
			return fmt.Errorf("%s has a call of %g s; times must be positive and finite", p.describe(), call.Seconds)
		}
		hasNegativeChunk := slices.ContainsFunc(call.Chunks, func(c Chunk) bool { return c.Steps < 0 || c.Seconds < 0 })
		if hasNegativeChunk || min(call.PrefillSeconds, call.DecodeSeconds) < 0 ||
			min(call.PrefillTokens, call.DecodeTokens) < 0 {
			return fmt.Errorf("%s has a call with a negative value: %+v", p.describe(), call)
		}
	}
	if p.Round != nil {
		if err := p.Round.validate(); err != nil {
			return fmt.Errorf("%s: %w", p.describe(), err)
		}
	}
	return nil
}

func (p *Process) describe() string {
	if p.Arm == "" {
		return fmt.Sprintf("the process of profile {%s}", p.Profile)
	}
	return fmt.Sprintf("the %s of pair %s in profile {%s}", p.Arm, p.Pair, p.Profile)
}

// AddNote appends to Note.
func (p *Process) AddNote(note string) {
	if p.Note != "" {
		note = p.Note + "; " + note
	}
	p.Note = note
}

// AddExtra appends a tool-specific column.
func (p *Process) AddExtra(name string, value any) {
	p.Origin.Extra = append(p.Origin.Extra, NamedValue{name, value})
}

// Protocol is how an experiment was configured.
type Protocol struct {
	Order   string `json:"order,omitempty"`
	Pairs   int    `json:"pairs,omitempty"`
	Warmups int    `json:"warmups,omitempty"`
	Calls   int    `json:"calls,omitempty"`
	// Arms describes what each arm ran, and Programs has the digests of their executables.
	Arms     string `json:"arms,omitempty"`
	Programs string `json:"programs,omitempty"`
	// Place is the CPU, or the scheduler that chose one.
	Place string `json:"place,omitempty"`
	// Digest covers the workloads, and the arms with their full paths.
	Digest string `json:"digest,omitempty"`
}

// NilIfZero turns a zero value into a missing cell.
func NilIfZero[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}
