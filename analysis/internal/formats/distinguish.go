package formats

import (
	"reflect"
	"slices"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// distinguishProfiles adds to each profile the settings that vary between one tool's results in
// the file, so that results with equal profiles are repeats.
func (p *parser) distinguishProfiles() {
	getTool := func(i int) string { return p.Processes[i].Setup.Tool }
	for _, group := range schema.GroupBy(listIndexes(len(p.Processes)), getTool) {
		// A leaderboard has one workload, and its rows are named by their columns.
		tool := getTool(group[0])
		if len(group) > 1 && tool != "llm-perf" && tool != "open-llm" {
			p.addVaryingSettings(group)
			p.addTableNumbers(group)
		}
	}
}

func listIndexes(count int) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

func (p *parser) addVaryingSettings(indexes []int) {
	type configuration struct {
		setup              schema.Setup
		settings           uintptr
		section, modelPath string
	}
	cache := map[configuration]schema.Identity{}
	identities := make([]schema.Identity, len(indexes))
	for i, index := range indexes {
		process := p.Processes[index]
		process.Profile = nil
		// The workload, and with it the timed phase, is in the profile already.
		setup := &process.Setup
		setup.Timed, setup.Batch, setup.PromptTokens, setup.NewTokens, setup.Context = "", 0, 0, 0, 0
		key := configuration{
			*setup, reflect.ValueOf(process.Settings).Pointer(), process.Origin.Section,
			process.Origin.ModelPath,
		}
		if cache[key] == nil {
			cache[key] = process.Identity()
			if process.Arm != "" {
				delete(cache[key], rateColumnKey)
			}
		}
		identities[i] = cache[key]
	}
	if len(cache) == 1 {
		return
	}
	workloads := make([]string, len(indexes))
	for i, index := range indexes {
		workloads[i] = schema.EncodeKey(p.Processes[index].Profile)
	}
	keys := schema.FindDistinguishingKeys(identities, workloads)
	for i, index := range indexes {
		process := &p.Processes[index]
		process.Profile = p.internProfile(identities[i].ExtendProfile(process.Profile, keys))
	}
}

// addTableNumbers separates equal profiles under different table headers. The document does not
// say what changed between the tables, so they are not repeats.
func (p *parser) addTableNumbers(indexes []int) {
	if !slices.ContainsFunc(indexes, func(i int) bool { return p.tableNumbers[i] != p.tableNumbers[indexes[0]] }) {
		return
	}
	getProfile := func(i int) string { return schema.EncodeKey(p.Processes[i].Profile) }
	for _, group := range schema.GroupBy(indexes, getProfile) {
		tables := schema.GroupBy(group, func(i int) int { return p.tableNumbers[i] })
		if len(tables) == 1 {
			continue
		}
		for number, table := range tables {
			profile := p.Processes[table[0]].Profile.Copy()
			profile["table"] = number + 1
			profile = p.internProfile(profile)
			for _, index := range table {
				p.Processes[index].Profile = profile
			}
		}
	}
}
