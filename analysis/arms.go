package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// experiment is a baseline and a candidate, with their cases matched.
type experiment struct {
	source                      string
	baselineName, candidateName string
	cases                       []matchedCase
	// isPaired is false if the arms come from different runs, whose pair numbers are unrelated.
	isPaired     bool
	plannedPairs int
}

// matchedCase is the processes of one case. Either arm may have none.
type matchedCase struct {
	profile             Profile
	baseline, candidate []*Process
	caveat              string // why there is no baseline
}

func hasArm(p Process) bool { return p.Arm != "" }

func hasBothArms(runs *Runs) bool {
	return !slices.ContainsFunc(runs.Processes, func(p Process) bool { return !hasArm(p) })
}

// matchArms decides which runs are the baseline and which the candidate.
func matchArms(runs []*Runs) (experiments []experiment, err error) {
	first := runs[0]
	if index := slices.IndexFunc(runs, func(r *Runs) bool { return hasBothArms(r) != hasBothArms(first) }); index >= 0 {
		return nil, fmt.Errorf("of %s and %s, only one has a baseline and a candidate of its own", first.Source,
			runs[index].Source)
	}
	isSingle := len(runs) == 1
	if isSingle && !slices.ContainsFunc(first.Processes, hasArm) {
		return matchCommands(first)
	}
	for i, current := range runs {
		var e experiment
		switch {
		case isSingle || hasBothArms(first):
			e, err = splitByArm(current)
		case i == 0:
			continue
		default:
			e, err = matchRuns(first, current)
		}
		if err != nil {
			return nil, err
		}
		experiments = append(experiments, e)
	}
	return experiments, nil
}

// splitByArm matches the processes of runs that have both arms, by profile.
func splitByArm(runs *Runs) (experiment, error) {
	e := experiment{source: runs.Source, isPaired: true, plannedPairs: runs.Protocol.Pairs}
	for _, group := range schema.GroupByProfile(runs.listProcesses()) {
		matched := matchedCase{profile: group[0].Profile}
		var withoutArm []*Process
		for _, process := range group {
			switch process.Arm {
			case Baseline:
				matched.baseline = append(matched.baseline, process)
			case Candidate:
				matched.candidate = append(matched.candidate, process)
			case "":
				withoutArm = append(withoutArm, process)
			default:
				return e, fmt.Errorf("%s: the arm is %q; expected baseline or candidate", runs.Source, process.Arm)
			}
		}
		if len(withoutArm) < len(group) {
			e.cases = append(e.cases, matched)
		}
		if len(withoutArm) > 0 {
			e.cases = append(e.cases, matchedCase{
				profile: matched.profile, candidate: withoutArm, caveat: "this result is not in a side-by-side table",
			})
		}
	}
	e.baselineName, e.candidateName = nameArms(e.cases)
	return e, nil
}

// nameArms names the arms after the settings in which they differ throughout, such as "threads 1".
func nameArms(cases []matchedCase) (baselineName, candidateName string) {
	const maxNameSettings = 3
	var shared []string
	isFirst := true
	for _, c := range cases {
		if len(c.baseline) == 0 || len(c.candidate) == 0 || c.baseline[0].Error != "" || c.candidate[0].Error != "" {
			continue
		}
		differences := listDifferences([2]*Process{c.baseline[0], c.candidate[0]})
		if isFirst {
			shared, isFirst = differences, false
		}
		shared = slices.DeleteFunc(shared, func(difference string) bool {
			return !slices.Contains(differences, difference)
		})
	}
	var before, after []string
	for _, difference := range shared {
		name, values, _ := strings.Cut(difference, " ")
		baselineValue, candidateValue, found := strings.Cut(values, " → ")
		switch {
		case name == "tool" || name == "column" || name == "decode":
			return baselineValue, candidateValue
		case found && len(before) < maxNameSettings:
			before = append(before, name+" "+baselineValue)
			after = append(after, name+" "+candidateValue)
		}
	}
	return cmp.Or(strings.Join(before, ", "), string(Baseline)), cmp.Or(strings.Join(after, ", "), string(Candidate))
}

// matchCommands compares each command of a hyperfine file with its first.
func matchCommands(runs *Runs) ([]experiment, error) {
	processes := runs.listProcesses()
	commands := schema.GroupByProfile(processes)
	isOneHyperfineFile := !slices.ContainsFunc(processes, func(p *Process) bool {
		return p.Setup.Tool != "hyperfine" || p.Origin.Source != processes[0].Origin.Source
	})
	if len(commands) == 1 || !isOneHyperfineFile {
		return nil, fmt.Errorf("%s has no baseline and candidate; give two paths, the baseline first", runs.Source)
	}
	baselineName := commands[0][0].Profile.String()
	e := experiment{source: runs.Source, baselineName: baselineName, candidateName: "the other commands"}
	for _, candidate := range commands[1:] {
		profile := Profile{"case": candidate[0].Profile["case"], "against": commands[0][0].Profile["case"]}
		e.cases = append(e.cases, matchedCase{profile: profile, baseline: commands[0], candidate: candidate})
		if len(commands) == 2 {
			e.candidateName = candidate[0].Profile.String()
		}
	}
	return []experiment{e}, nil
}
