package schema

import (
	"fmt"
	"math"
	"strings"
)

// auditTolerance is the largest relative error that counts as reproduced, beyond the tool's rounding.
const auditTolerance = 1e-12

// Audit is the result of recomputing a file's summaries from its raw timings.
type Audit struct {
	Checked  int       `json:"checked"` // summaries
	Failed   int       `json:"failed"`  // summaries with a finding
	Findings []Finding `json:"findings"`
}

// Finding is a reported statistic that the raw timings do not reproduce.
type Finding struct {
	Profile Profile `json:"profile"`
	Figure  string  `json:"figure"`
	Problem string  `json:"problem"`
}

// AuditedValue is a reported statistic and its recomputed value.
type AuditedValue struct {
	Name       string
	Reported   float64 // NaN if the file lacks it
	Recomputed float64
	Tolerance  float64 // absolute, for the tool's rounding
}

// CheckSummary counts one summary. It records findings, and one more for each value that differs.
func CheckSummary(audit *Audit, profile Profile, values []AuditedValue, findings ...Finding) {
	for _, value := range values {
		if math.Abs(value.Reported-value.Recomputed) > value.Tolerance+auditTolerance*math.Abs(value.Recomputed) {
			problem := fmt.Sprintf("stated as %v, recomputed as %v", value.Reported, value.Recomputed)
			findings = append(findings, Finding{profile, value.Name, problem})
		}
	}
	audit.Checked++
	audit.Failed += min(1, len(findings))
	audit.Findings = append(audit.Findings, findings...)
}

func (a *Audit) String() string {
	lines := []string{fmt.Sprintf("%d of %d summaries are reproduced from the raw timings", a.Checked-a.Failed,
		a.Checked)}
	for _, finding := range a.Findings {
		lines = append(lines, fmt.Sprintf("%q: %s: %s", finding.Profile, finding.Figure, finding.Problem))
	}
	return strings.Join(lines, "\n")
}
