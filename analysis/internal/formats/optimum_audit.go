package formats

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/analysis/internal/schema"
	"github.com/decodelab/decodelab/analysis/stats"
)

var optimumPhases = []string{
	"load", "load_model", "first_generate", "first_forward", "forward", "call", "generate", "prefill", "decode",
	"per_token",
}

func (o *optimumReport) check(audit *schema.Audit) {
	for _, phase := range optimumPhases {
		latencies := o.latencies(phase)
		if len(latencies) == 0 {
			continue
		}
		recomputed := map[string]float64{}
		for name, value := range ComputeOptimumStatistics(latencies) {
			recomputed["latency."+name] = value
		}
		mean := recomputed["latency.mean"]
		// Without the configuration, all that is known is that the volume is an integer.
		impliedVolume := math.Round(o.numberOrNaN(reportKeys(phase+".throughput.value")...) * mean)
		recomputed["throughput.value"] = cmp.Or(float64(o.computeVolume(phase)), impliedVolume) / mean

		var values []schema.AuditedValue
		for _, name := range slices.Sorted(maps.Keys(recomputed)) {
			values = append(values, schema.AuditedValue{
				Name: name, Reported: o.numberOrNaN(reportKeys(phase + "." + name)...),
				Recomputed: recomputed[name], Tolerance: 1e-9 * recomputed[name],
			})
		}
		corrections := slices.DeleteFunc(slices.Clone(o.corrections), func(f schema.Finding) bool {
			return f.Profile["phase"] != phase
		})
		schema.CheckSummary(audit, schema.Profile{"phase": phase}, values, corrections...)
	}
}

// computeVolume returns the samples or tokens that one run of the phase processes, or 0 if unknown.
func (o *optimumReport) computeVolume(phase string) int {
	tokenCounts := map[string]int{
		"prefill":   o.setup.PromptTokens,
		"decode":    o.beamCount * (o.setup.NewTokens - 1),
		"per_token": o.beamCount,
		"generate":  o.beamCount * o.setup.NewTokens,
	}
	switch o.text(reportKeys(phase + ".throughput.unit")...) {
	case "samples/s":
		return o.setup.Batch
	case "tokens/s":
		return o.setup.Batch * tokenCounts[phase]
	}
	return 0
}

// ComputeOptimumStatistics returns the statistics that optimum-benchmark reports for a latency.
func ComputeOptimumStatistics(seconds []float64) map[string]float64 {
	mean, deviation := stat.PopMeanStdDev(seconds, nil)
	statistics := map[string]float64{
		"count": float64(len(seconds)), "total": floats.Sum(seconds), "mean": mean,
		"stdev": nanToZero(deviation), "stdev_": nanToZero(100 * deviation / mean),
	}
	for _, percent := range []float64{50, 90, 95, 99} {
		statistics[fmt.Sprint("p", percent)] = stats.Quantile(seconds, percent/100)
	}
	return statistics
}
