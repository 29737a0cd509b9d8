package analysis

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// armCase is the repeats of one configuration in one arm.
type armCase struct {
	identity  schema.Identity
	profile   Profile // with the keys that tell the arm's cases apart
	processes []*Process
	matches   []caseMatch // of a baseline case
	isMatched bool
}

type caseMatch struct {
	candidate *armCase
	profile   Profile
}

// matchRuns matches the cases of two separate runs. Results are repeats only if their identities
// are equal. Across the arms, the keys whose values have nothing in common are ignored: those are
// what is being compared.
func matchRuns(baselineRuns, candidateRuns *Runs) (experiment, error) {
	processes := [2][]*Process{baselineRuns.listProcesses(), candidateRuns.listProcesses()}
	var identities [2][]schema.Identity
	for arm := range processes {
		for _, process := range processes[arm] {
			identities[arm] = append(identities[arm], process.Identity())
		}
	}
	addFileNames(processes, identities)
	mergeApproximateValues(slices.Concat(identities[0], identities[1]))
	baseline, candidate := groupCases(processes[0], identities[0]), groupCases(processes[1], identities[1])
	matchByPhase(baseline, candidate)

	e := experiment{source: candidateRuns.Source, baselineName: baselineRuns.Source, candidateName: candidateRuns.Source}
	for _, c := range baseline {
		for _, match := range c.matches {
			e.cases = append(e.cases,
				matchedCase{profile: match.profile, baseline: c.processes, candidate: match.candidate.processes})
		}
		if !c.isMatched {
			e.cases = append(e.cases, matchedCase{profile: c.profile, baseline: c.processes})
		}
	}
	for _, c := range candidate {
		if !c.isMatched {
			e.cases = append(e.cases, matchedCase{profile: c.profile, candidate: c.processes})
		}
	}
	isInformative := func(c *armCase) bool { return c.isMatched || c.processes[0].Error != "" }
	if !slices.ContainsFunc(candidate, isInformative) {
		return e, fmt.Errorf("%s and %s share no profile: their first are {%s} and {%s}",
			baselineRuns.Source, candidateRuns.Source, baseline[0].profile, candidate[0].profile)
	}
	return e, nil
}

var repeatSuffixPattern = regexp.MustCompile(`(?i)(^|[-_. ])((run|rep|repeat|trial|iter|r)[-_]?)?\d+$`)

// addFileNames keeps files apart that do not name their model, such as latency_llama.json and
// latency_qwen.json, if both arms use the same names. A trailing run number is not part of a name.
func addFileNames(processes [2][]*Process, identities [2][]schema.Identity) {
	names := [2]map[string]bool{{}, {}}
	for arm := range processes {
		for i, process := range processes[arm] {
			isGenericTimer := process.Setup.Timed == "iteration" || process.Setup.Timed == "command"
			if process.Setup.Model == "" && process.Origin.Line > 0 && !isGenericTimer {
				name := strings.TrimSuffix(filepath.Base(process.Origin.Source), ".gz")
				name = repeatSuffixPattern.ReplaceAllString(strings.TrimSuffix(name, filepath.Ext(name)), "")
				identities[arm][i]["file"] = name
				names[arm][name] = true
			}
		}
	}
	if !haveCommonValue(names[0], names[1]) {
		for _, identity := range slices.Concat(identities[0], identities[1]) {
			delete(identity, "file")
		}
	}
}

func haveCommonValue(first, second map[string]bool) bool {
	for value := range first {
		if second[value] {
			return true
		}
	}
	return false
}

// mergeApproximateValues gives measured means that are within 10% of each other the same value.
func mergeApproximateValues(identities []schema.Identity) {
	const tolerance = 1.1
	values := map[string][]int{}
	for _, identity := range identities {
		for key, text := range identity {
			if !strings.HasPrefix(key, schema.ApproximatePrefix) {
				continue
			}
			if value, err := strconv.Atoi(text); err == nil {
				values[key] = append(values[key], value)
			}
		}
	}
	for key, sorted := range values {
		slices.Sort(sorted)
		representatives := map[string]string{}
		representative := sorted[0]
		for _, value := range sorted {
			if float64(value) > tolerance*float64(representative) {
				representative = value
			}
			representatives[strconv.Itoa(value)] = strconv.Itoa(representative)
		}
		for _, identity := range identities {
			if merged, found := representatives[identity[key]]; found {
				identity[key] = merged
			}
		}
	}
}

func groupCases(processes []*Process, identities []schema.Identity) (cases []*armCase) {
	byIdentity := map[string]*armCase{}
	for i, process := range processes {
		key := schema.EncodeKey(identities[i])
		if byIdentity[key] == nil {
			byIdentity[key] = &armCase{identity: identities[i], profile: process.Profile}
			cases = append(cases, byIdentity[key])
		}
		byIdentity[key].processes = append(byIdentity[key].processes, process)
	}
	for _, group := range schema.GroupBy(cases, func(c *armCase) string { return c.identity["tool"] }) {
		identities, workloads := make([]schema.Identity, len(group)), make([]string, len(group))
		for i, c := range group {
			identities[i], workloads[i] = c.identity, schema.EncodeKey(c.profile)
		}
		keys := schema.FindDistinguishingKeys(identities, workloads)
		for _, c := range group {
			c.profile = c.identity.ExtendProfile(c.profile, keys)
		}
	}
	return cases
}

// matchByPhase matches the cases that timed the same thing with the same tool. The groups that are
// left are matched if they have a metric in common, as llama-bench's tg has with an engine's request.
func matchByPhase(baseline, candidate []*armCase) {
	getKind := func(c *armCase) [2]string { return [2]string{c.identity["tool"], c.identity["timed"]} }
	baselineGroups, candidateGroups := schema.GroupBy(baseline, getKind), schema.GroupBy(candidate, getKind)
	hasKind := func(groups [][]*armCase, c *armCase) bool {
		return slices.ContainsFunc(groups, func(group []*armCase) bool { return getKind(group[0]) == getKind(c) })
	}
	for _, before := range baselineGroups {
		for _, after := range candidateGroups {
			isLeftOver := !hasKind(candidateGroups, before[0]) && !hasKind(baselineGroups, after[0])
			if getKind(before[0]) == getKind(after[0]) ||
				isLeftOver && len(CompareOptions{}.chooseMetrics(before[0].processes[0], after[0].processes[0])) > 0 {
				matchByModel(before, after)
			}
		}
	}
}

// matchByModel finds the ignored keys separately for each model, since a report often has other
// settings for each. The workload must still agree.
func matchByModel(baseline, candidate []*armCase) {
	keys := findCommonKeys(baseline, candidate)
	if !slices.Contains(keys, "model") {
		matchCases(baseline, candidate, keys)
		return
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return !slices.Contains(workloadKeys, key) })
	getModel := func(c *armCase) string { return c.identity["model"] }
	candidateGroups := indexGroups(candidate, getModel)
	for _, before := range schema.GroupBy(baseline, getModel) {
		after := candidateGroups[getModel(before[0])]
		matchCases(before, after, append(findCommonKeys(before, after), keys...))
	}
}

func indexGroups(cases []*armCase, getKey func(*armCase) string) map[string][]*armCase {
	groups := map[string][]*armCase{}
	for _, c := range cases {
		key := getKey(c)
		groups[key] = append(groups[key], c)
	}
	return groups
}

func matchCases(baseline, candidate []*armCase, keys []string) {
	getProjection := func(c *armCase) string { return c.identity.Project(keys) }
	candidateGroups := indexGroups(candidate, getProjection)
	for _, before := range schema.GroupBy(baseline, getProjection) {
		after := candidateGroups[getProjection(before[0])]
		// One case may be compared with several configurations of one workload. Several with several is ambiguous.
		if min(len(before), len(after)) != 1 || !haveOneWorkload(before) || !haveOneWorkload(after) {
			continue
		}
		for _, b := range before {
			for _, c := range after {
				profile := b.profile.Copy()
				maps.Copy(profile, c.profile)
				if len(before) > 1 {
					maps.Copy(profile, b.profile)
				}
				b.matches = append(b.matches, caseMatch{c, profile})
				b.isMatched, c.isMatched = true, true
			}
		}
	}
}

var workloadKeys = []string{
	"case", "batch", "prompt", "new", "depth", "request_rate", "max_concurrency", "mean_prompt_tokens", "mean_new_tokens",
}

func haveOneWorkload(cases []*armCase) bool {
	workload := cases[0].identity.Project(workloadKeys)
	return !slices.ContainsFunc(cases, func(c *armCase) bool { return c.identity.Project(workloadKeys) != workload })
}

// findCommonKeys returns the keys for which the arms have a value in common. An absent key has the value "".
func findCommonKeys(baseline, candidate []*armCase) (keys []string) {
	allKeys := map[string]bool{}
	for _, c := range slices.Concat(baseline, candidate) {
		for key := range c.identity {
			allKeys[key] = true
		}
	}
	collectValues := func(cases []*armCase, key string) map[string]bool {
		values := map[string]bool{}
		for _, c := range cases {
			values[c.identity[key]] = true
		}
		return values
	}
	for key := range allKeys {
		if haveCommonValue(collectValues(baseline, key), collectValues(candidate, key)) {
			keys = append(keys, key)
		}
	}
	return keys
}
