package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// ChangePercent is the change of the metric's value, with its 95% interval. A rate that falls and a
// time that rises are both slower. The results are NaN without a ratio or an interval.
func (c Comparison) ChangePercent() (change, low, high float64) {
	first, second := c.toPercent(c.Interval95[0]), c.toPercent(c.Interval95[1])
	return c.toPercent(c.Ratio), min(first, second), max(first, second)
}

func (c Comparison) toPercent(ratio float64) float64 {
	switch {
	case ratio == 0:
		return math.NaN()
	case c.Metric.IsRate():
		return 100 * (ratio - 1)
	}
	return 100 * (1/ratio - 1)
}

// FormatChange gives "-16.6% (-17.0 to -16.2)", or "" without a ratio.
func (c Comparison) FormatChange() string {
	change, low, high := c.ChangePercent()
	switch {
	case c.Ratio == 0:
		return ""
	case !c.HasInterval():
		return formatPercent(change) + "%"
	}
	return fmt.Sprintf("%s%% (%s to %s)", formatPercent(change), formatPercent(low), formatPercent(high))
}

func formatPercent(percent float64) string {
	if math.Abs(percent) < 0.05 {
		return "0.0"
	}
	if percent >= 1e5 {
		return fmt.Sprintf("%+.1e", percent)
	}
	return fmt.Sprintf("%+.1f", percent)
}

// FormatValues gives "168.1 → 140.2 tokens/s", or "" without values.
func (c Comparison) FormatValues() string {
	if c.Unit == schema.UnitRequests {
		return fmt.Sprintf("%g → %g %s", c.BaselineValue, c.CandidateValue, c.Unit)
	}
	if c.Ratio == 0 {
		return ""
	}
	unit, scale := c.Unit, 1.
	if unit == schema.UnitSeconds {
		for _, smallerUnit := range []string{"ms", "µs", "ns"} {
			if min(c.BaselineValue, c.CandidateValue)*scale < 1 {
				unit, scale = smallerUnit, 1000*scale
			}
		}
	}
	return fmt.Sprintf("%s → %s %s", formatFourDigits(scale*c.BaselineValue), formatFourDigits(scale*c.CandidateValue),
		unit)
}

func formatFourDigits(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64) // 99.996 has the digits of 100
	decimals := 3 - int(math.Floor(math.Log10(rounded)))
	return strconv.FormatFloat(value, 'f', min(max(decimals, 0), 9), 64)
}

// Outcome is the verdict, or the status of a case that was not simply compared. It is empty for
// an unremarkable count of requests.
func (c Comparison) Outcome() string {
	switch {
	case c.Status != Compared && c.Status != "":
		return string(c.Status)
	case c.Unit == schema.UnitRequests:
		return ""
	case c.Ratio > 0 && !c.HasInterval():
		return "no interval"
	}
	return string(c.Verdict)
}

type comparisonColumn struct {
	name    string
	getCell func(c Comparison) any
}

// In a Frame, the profile's keys go between these two lists.
var (
	leadingColumns = []comparisonColumn{
		{"profile", func(c Comparison) any { return nilIfEmpty(c.Profile.String()) }},
		{"metric", func(c Comparison) any { return nilIfEmpty(string(c.Metric)) }},
		{"baseline_value", func(c Comparison) any { return c.nilIfNoValues(c.BaselineValue) }},
		{"candidate_value", func(c Comparison) any { return c.nilIfNoValues(c.CandidateValue) }},
		{"unit", func(c Comparison) any { return nilIfEmpty(c.Unit) }},
		{"change_percent", func(c Comparison) any { return c.toPercent(c.Ratio) }},
		{"verdict", func(c Comparison) any { return string(c.Verdict) }},
		{"status", func(c Comparison) any { return string(c.Status) }},
	}
	trailingColumns = []comparisonColumn{
		{"ratio", func(c Comparison) any { return schema.NilIfZero(c.Ratio) }},
		{"interval95_low", func(c Comparison) any { return schema.NilIfZero(c.Interval95[0]) }},
		{"interval95_high", func(c Comparison) any { return schema.NilIfZero(c.Interval95[1]) }},
		{"percentile95_low", func(c Comparison) any { return schema.NilIfZero(c.Percentile95[0]) }},
		{"percentile95_high", func(c Comparison) any { return schema.NilIfZero(c.Percentile95[1]) }},
		{"baseline_s", func(c Comparison) any { return schema.NilIfZero(c.BaselineMedian) }},
		{"candidate_s", func(c Comparison) any { return schema.NilIfZero(c.CandidateMedian) }},
		{"exhaustive", func(c Comparison) any { return c.Exhaustive }},
		{"pairs", func(c Comparison) any { return schema.NilIfZero(c.Pairs) }},
		{"baseline", func(c Comparison) any { return nilIfEmpty(c.BaselineName) }},
		{"candidate", func(c Comparison) any { return nilIfEmpty(c.CandidateName) }},
		{"differences", func(c Comparison) any { return nilIfEmpty(strings.Join(c.Differences, "; ")) }},
		{"caveat", func(c Comparison) any { return nilIfEmpty(c.Caveat) }},
		{"gate", func(c Comparison) any { return nilIfEmpty(c.Gate) }},
		{"gate_reason", func(c Comparison) any { return nilIfEmpty(c.GateReason) }},
	}
)

func nilIfEmpty(text string) any { return schema.NilIfZero(text) }

func (c Comparison) nilIfNoValues(value float64) any {
	if c.Ratio == 0 && c.Unit != schema.UnitRequests {
		return nil
	}
	return value
}

// Frame has every value of every comparison, unrounded, and a column for each profile key. A key
// that is named like another column gets the prefix "profile_".
func (cs Comparisons) Frame() frame.Frame {
	fixedColumns := slices.Concat(leadingColumns, trailingColumns)
	var profileColumns []comparisonColumn
	for _, key := range cs.listProfileKeys() {
		name := key
		if slices.ContainsFunc(fixedColumns, func(column comparisonColumn) bool { return column.name == key }) {
			name = "profile_" + key
		}
		getCell := func(c Comparison) any { return parseInteger(c.Profile[key]) }
		profileColumns = append(profileColumns, comparisonColumn{name, getCell})
	}
	var names []string
	var columns [][]any
	for _, column := range slices.Concat(leadingColumns, profileColumns, trailingColumns) {
		cells := make([]any, len(cs))
		for i, c := range cs {
			cells[i] = column.getCell(c)
		}
		names = append(names, column.name)
		columns = append(columns, unifyTypes(cells))
	}
	return newFrame(names, columns, len(cs))
}

// commonParts is what the Notes state once, in place of each row of the Summary.
type commonParts struct {
	profile     Profile
	differences []string
	// caveats are those of the rows that have a ratio. Other rows keep theirs.
	caveats []string
}

func (cs Comparisons) findCommonParts() (common commonParts) {
	if len(cs) > 1 {
		common.profile = cs[0].Profile.Copy()
		delete(common.profile, "case")
	}
	for i, c := range cs.Matched() {
		if i == 0 {
			common.differences = slices.Clone(c.Differences)
		}
		common.differences = slices.DeleteFunc(common.differences, func(d string) bool {
			return !slices.Contains(c.Differences, d)
		})
		if c.Status == Compared && c.Caveat != "" && !slices.Contains(common.caveats, c.Caveat) {
			common.caveats = append(common.caveats, c.Caveat)
		}
	}
	for _, c := range cs {
		for key, value := range common.profile {
			if schema.FormatValue(c.Profile[key]) != schema.FormatValue(value) {
				delete(common.profile, key)
			}
		}
	}
	return common
}

// Summary is the table for reading. It leaves out what the Notes state for all rows.
func (cs Comparisons) Summary() frame.Frame {
	common := cs.findCommonParts()
	rows := make([][]any, len(cs))
	for i, c := range cs {
		profile := c.Profile.Copy()
		for key := range common.profile {
			delete(profile, key)
		}
		notes := slices.DeleteFunc(slices.Clone(c.Differences), func(d string) bool {
			return slices.Contains(common.differences, d)
		})
		if c.Caveat != "" && !slices.Contains(common.caveats, c.Caveat) {
			notes = slices.Insert(notes, 0, c.Caveat)
		}
		rows[i] = []any{
			nilIfEmpty(string(c.Metric)), nilIfEmpty(profile.String()), nilIfEmpty(c.FormatValues()),
			nilIfEmpty(c.FormatChange()),
			nilIfEmpty(c.Outcome()), schema.NilIfZero(c.Ratio), nilIfEmpty(c.Gate), nilIfEmpty(strings.Join(notes, "; ")),
		}
	}
	names := []string{
		"metric", "profile", "baseline → candidate", "change (95% interval)", "verdict", "ratio", "gate",
		"note",
	}
	return frame.New(names, rows).DropEmpty()
}

// Notes name the arms, summarize each metric, and state what holds for all rows of the Summary.
func (cs Comparisons) Notes() (notes []string) {
	if len(cs) == 0 {
		return nil
	}
	if arms := cs.describeArms(); arms != "" {
		notes = append(notes, arms)
	}
	common := cs.findCommonParts()
	if len(common.profile) > 0 {
		notes = append(notes, "All rows: "+common.profile.String())
	}
	if len(common.differences) > 0 {
		notes = append(notes, "Differences: "+strings.Join(common.differences, "; "))
	}
	for _, metric := range cs.Metrics() {
		if overall := cs.filter(func(c Comparison) bool { return c.Metric == metric }).Overall(); overall.Profiles > 1 {
			notes = append(notes, overall.String())
		}
	}
	for _, caveat := range common.caveats {
		notes = append(notes, "Caveat: "+caveat)
	}
	return notes
}

func (cs Comparisons) describeArms() string {
	var baselines, candidates []string
	minPairs, maxPairs := math.MaxInt, 0
	for _, c := range cs {
		if name := cmp.Or(c.BaselineName, string(Baseline)); !slices.Contains(baselines, name) {
			baselines = append(baselines, name)
		}
		if name := cmp.Or(c.CandidateName, string(Candidate)); !slices.Contains(candidates, name) {
			candidates = append(candidates, name)
		}
		if c.Pairs > 0 {
			minPairs, maxPairs = min(minPairs, c.Pairs), max(maxPairs, c.Pairs)
		}
	}
	var parts []string
	if len(baselines) > 1 || baselines[0] != string(Baseline) {
		parts = append(parts, "Baseline: "+strings.Join(baselines, "; ")+".",
			"Candidate: "+strings.Join(candidates, "; ")+".")
	}
	switch {
	case minPairs == maxPairs:
		parts = append(parts, fmt.Sprintf("Pairs: %d.", maxPairs))
	case maxPairs > 0:
		parts = append(parts, fmt.Sprintf("Pairs: %d to %d.", minPairs, maxPairs))
	}
	return strings.Join(parts, " ")
}

func (cs Comparisons) String() string {
	return strings.Join(append([]string{cs.Summary().String()}, cs.Notes()...), "\n")
}

// MIMEBundle shows the Summary and the Notes in a notebook.
func (cs Comparisons) MIMEBundle() (data, metadata map[string]any, err error) {
	return displayWithNotes(cs.Summary(), cs.Notes())
}
