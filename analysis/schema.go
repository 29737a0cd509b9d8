// Package analysis reads benchmark results, compares them and audits them.
//
// Read loads files of any known format. Their Results give one table, and Compare gives each
// case's change with an interval and a verdict. Comparisons.Gate turns those into a CI result.
package analysis

import "github.com/decodelab/decodelab/analysis/internal/schema"

type (
	// Process is what one process measured for one workload: raw Calls or a serving Round, the
	// metrics that a tool Reported, or an Error. Every format is read into it.
	Process = schema.Process
	// Profile names a benchmark case. Its values are strings, numbers or booleans.
	Profile = schema.Profile
	// Setup is what was run, and where.
	Setup = schema.Setup
	// Call is one timed request, with its token counts.
	Call = schema.Call
	// Chunk is a run of decode steps that was timed as a unit.
	Chunk = schema.Chunk
	// Round is the requests sent to a server at one load level.
	Round = schema.Round
	// Request is one streamed request of a Round.
	Request = schema.Request
	// Measurement is one metric of one process: raw samples, a summary, or both.
	Measurement = schema.Measurement
	// Metric names a measured quantity.
	Metric = schema.Metric
	// Machine describes a computer without identifying it.
	Machine = schema.Machine
	// Joules is the energy used by each component of a machine.
	Joules = schema.Joules
	// Protocol is how an experiment was configured.
	Protocol = schema.Protocol
	// Arm is a side of a comparison. It is empty in a benchmark of one configuration.
	Arm = schema.Arm
	// Audit is the result of recomputing a file's summaries from its raw timings.
	Audit = schema.Audit
	// Finding is a reported statistic that the raw timings do not reproduce.
	Finding = schema.Finding
)

// The two arms.
const (
	Baseline  = schema.Baseline
	Candidate = schema.Candidate
)

// The values of Setup.Timed that select a comparison's metrics.
const (
	TimedRequest = schema.TimedRequest
	TimedPrefill = schema.TimedPrefill
	TimedDecode  = schema.TimedDecode
	TimedServing = schema.TimedServing
)

// The metrics that are compared by default. ParseMetric accepts the names of all.
const (
	Decode         = schema.Decode
	Prefill        = schema.Prefill
	Time           = schema.Time
	TTFT           = schema.TTFT
	TTFTP99        = schema.TTFTP99
	TPOT           = schema.TPOT
	TPOTP99        = schema.TPOTP99
	Throughput     = schema.Throughput
	FailedRequests = schema.FailedRequests
)

// The workload of every row of the LLM-Perf leaderboard, run on random weights.
const (
	LeaderboardBatch        = schema.LeaderboardBatch
	LeaderboardPromptTokens = schema.LeaderboardPromptTokens
	LeaderboardNewTokens    = schema.LeaderboardNewTokens
)

// ParseMetric accepts a metric's name, such as "ttft_p99", or its column's name.
func ParseMetric(name string) (Metric, error) { return schema.ParseMetric(name) }

// DigestIDs computes Process.IDs from the tokens of each sequence.
func DigestIDs(rows [][]int) string { return schema.DigestIDs(rows) }
