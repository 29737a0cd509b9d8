package formats

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// pairsTable is a plain table with one timed call in each row, and the columns arm, seconds and
// optionally pair. Without pair, each call is a separate process.
type pairsTable struct {
	calls   []pairsCall
	names   []string
	columns map[string][]string // the other columns, by name
}

type pairsCall struct {
	isCandidate bool
	pair        string
	seconds     float64
}

// pairsOtherColumns leaves out a column with no name, which is the row index that pandas and R write.
var pairsOtherColumns = selector{"pairs", func(name string) bool {
	return !slices.Contains([]string{"", "arm", "pair", "seconds"}, csvtable.NormalizeColumnName(name))
}}

func parsePairsRow(p *parser, r *row) {
	arm := schema.Arm(strings.ToLower(r.text("arm")))
	call := pairsCall{isCandidate: arm == schema.Candidate, pair: r.text("pair"), seconds: r.positive("seconds")}
	switch {
	case r.err != nil:
	case arm != schema.Baseline && arm != schema.Candidate:
		r.err = fmt.Errorf("line %d: the arm is %q; expected baseline or candidate", r.line, r.text("arm"))
	case call.pair == "" && r.has("pair"):
		r.err = fmt.Errorf("line %d: the pair is empty", r.line)
	case call.seconds == 0:
		r.err = fmt.Errorf("line %d: seconds is %q; expected a positive finite number", r.line, r.text("seconds"))
	}
	if p.pairs == nil {
		p.pairs = &pairsTable{columns: map[string][]string{}}
	}
	table := p.pairs
	for _, index := range r.selectColumns(pairsOtherColumns) {
		name := strings.ToLower(r.names[index])
		column, found := table.columns[name]
		if !found {
			table.names = append(table.names, name)
		}
		column = append(column, make([]string, max(0, len(table.calls)-len(column)))...)
		table.columns[name] = append(column, r.cells[index].text)
	}
	table.calls = append(table.calls, call)
	if len(table.names)*len(table.calls) > MaxTableCells {
		r.err = ErrTooManyCells
	}
}

type columnRole int

const (
	profileKey  columnRole = iota // names the case
	armSetting                    // has one value for each arm
	measurement                   // is an outcome of each call
)

var measurementNamePattern = regexp.MustCompile(
	`per_s|t/s|tok/s|\btps\b|_(s|ms|us|ns|mb|gb|bytes)$|latency|throughput|memory|watt|joule|time|date`)

// classifyColumn relies on a profile key having the same value in both arms of a pair.
func (t *pairsTable) classifyColumn(name string) columnRole {
	values := t.columns[name]
	arms := map[[2]string]int{} // a bit for each arm that has the pair and value
	distinct := [2]map[string]bool{{}, {}}
	for i, call := range t.calls {
		arm := 0
		if call.isCandidate {
			arm = 1
		}
		arms[[2]string{call.pair, values[i]}] |= 1 << arm
		distinct[arm][values[i]] = true
	}
	matchedCount, hasFraction, isNumeric := 0, false, true
	for i, call := range t.calls {
		if arms[[2]string{call.pair, values[i]}] == 3 {
			matchedCount++
		}
		_, err := strconv.ParseFloat(strings.Replace(values[i], ",", ".", 1), 64)
		isNumeric = isNumeric && (err == nil || values[i] == "")
		hasFraction = hasFraction || strings.ContainsAny(values[i], ".,")
	}
	isNearlyUnique := 2*(len(distinct[0])+len(distinct[1])) > len(t.calls)
	switch {
	case matchedCount == len(t.calls) || len(distinct[0]) == 0 || len(distinct[1]) == 0:
		return profileKey
	case len(distinct[0]) == 1 && len(distinct[1]) == 1 && matchedCount == 0:
		return armSetting
	case measurementNamePattern.MatchString(name):
		return measurement
	case 2*matchedCount >= len(t.calls) || !isNumeric && matchedCount > 0:
		return profileKey
	case isNearlyUnique || isNumeric && hasFraction:
		return measurement
	}
	return profileKey
}

// finishPairs groups the calls into processes.
func (p *parser) finishPairs() {
	t := p.pairs
	var keyNames, settingNames []string
	for _, name := range t.names {
		t.columns[name] = append(t.columns[name], make([]string, max(0, len(t.calls)-len(t.columns[name])))...)
		switch t.classifyColumn(name) {
		case profileKey:
			keyNames = append(keyNames, name)
		case armSetting:
			settingNames = append(settingNames, name)
		case measurement:
			p.warn("column %q differs between the arms of a pair, so it is a measurement and not part of the profile",
				name)
		}
	}
	type processKey struct {
		profile, pair string
		isCandidate   bool
	}
	groups := schema.GroupBy(listIndexes(len(t.calls)), func(i int) processKey {
		key := processKey{pair: t.calls[i].pair, isCandidate: t.calls[i].isCandidate}
		for _, name := range keyNames {
			key.profile += t.columns[name][i] + "\x00"
		}
		return key
	})
	armSettings := map[schema.Arm]map[string]string{}
	p.Processes = slices.Grow(p.Processes, len(groups))
	for _, group := range groups {
		first := t.calls[group[0]]
		process := schema.Process{Arm: schema.Baseline, Pair: first.pair, Independent: first.pair == ""}
		if first.isCandidate {
			process.Arm = schema.Candidate
		}
		profile := schema.Profile{}
		for _, name := range keyNames {
			profile[name] = t.columns[name][group[0]]
		}
		if armSettings[process.Arm] == nil && settingNames != nil {
			armSettings[process.Arm] = map[string]string{}
			for _, name := range settingNames {
				armSettings[process.Arm][name] = t.columns[name][group[0]]
			}
		}
		process.Profile, process.Settings = p.internProfile(profile), armSettings[process.Arm]
		process.Calls = make([]schema.Call, len(group))
		for i, index := range group {
			process.Calls[i].Seconds = t.calls[index].seconds
		}
		p.Processes = append(p.Processes, process)
	}
}
