package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Identity is the keys on which results must agree to be repeats: the workload, the model, its
// file, the hardware and the tool's settings.
type Identity map[string]string

// ApproximatePrefix starts the name of a setting that is a measured mean, such as a serving
// benchmark's prompt length. Comparisons treat close values as equal.
const ApproximatePrefix = "mean_"

// secondaryKeys mostly follow from the others. They join a profile, in this order, only if it
// would otherwise be ambiguous.
var secondaryKeys = []string{
	"quantization", "dtype", "hardware", "device", "model_file", "model_path", "section", "build_commit",
	"mean_prompt_tokens", "mean_new_tokens", "size", "model_size", "params", "model_n_params", "build_number",
	"tool", "timed", "threads", "weights", "decode", "chunk_cap", "gpu_features", "file",
}

// Identity leaves out Setup's sizes, because in a log they are outcomes. The configured
// workload is in Profile.
func (p *Process) Identity() Identity {
	identity := make(Identity, len(p.Profile)+len(p.Settings)+8)
	cells := p.Setup.Cells()
	for i, name := range SetupColumns[:slices.Index(SetupColumns, "batch")] {
		if cells[i] != nil {
			identity[name] = FormatValue(cells[i])
		}
	}
	if p.Origin.ModelPath != "" {
		identity["model_path"] = p.Origin.ModelPath
		identity["model_file"] = BaseName(p.Origin.ModelPath)
	}
	if p.Origin.Section != "" {
		identity["section"] = p.Origin.Section
	}
	for name, value := range p.Profile {
		identity[name] = FormatValue(value)
	}
	maps.Copy(identity, p.Settings)
	return identity
}

// BaseName removes the directory from a Unix or Windows path.
func BaseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// FindDistinguishingKeys returns the keys that tell results apart: all that vary, except the
// secondary keys that add no distinction. workloads[i] already distinguishes identities[i].
func FindDistinguishingKeys(identities []Identity, workloads []string) (keys []string) {
	varies := map[string]bool{}
	for _, identity := range identities {
		for name, value := range identity {
			if value != identities[0][name] {
				varies[name] = true
			}
		}
		for name := range identities[0] {
			if _, found := identity[name]; !found {
				varies[name] = true
			}
		}
	}
	if varies["model_type"] { // llama-bench's name for the same value
		delete(varies, "model")
	}
	for _, name := range slices.Sorted(maps.Keys(varies)) {
		if !slices.Contains(secondaryKeys, name) {
			keys = append(keys, name)
		}
	}
	groupCount := countGroups(identities, workloads, keys)
	for _, name := range secondaryKeys {
		if !varies[name] {
			continue
		}
		extended := append(slices.Clip(keys), name)
		if count := countGroups(identities, workloads, extended); count > groupCount {
			keys, groupCount = extended, count
		}
	}
	return keys
}

func countGroups(identities []Identity, workloads, keys []string) int {
	groups := map[[2]string]bool{}
	for i, identity := range identities {
		groups[[2]string{workloads[i], identity.Project(keys)}] = true
	}
	return len(groups)
}

// Project returns a string that is equal for identities that agree on keys.
func (identity Identity) Project(keys []string) string {
	var projection strings.Builder
	for _, key := range keys {
		projection.WriteString(identity[key])
		projection.WriteByte(0)
	}
	return projection.String()
}

// ExtendProfile returns profile with the identity's values of keys.
func (identity Identity) ExtendProfile(profile Profile, keys []string) Profile {
	profile = profile.Copy()
	for _, key := range keys {
		if value, found := identity[key]; found {
			profile[key] = cmp.Or(profile[key], any(value))
		}
	}
	return profile
}
