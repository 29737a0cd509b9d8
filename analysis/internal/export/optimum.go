package export

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/analysis/internal/formats"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

type jsonObject = map[string]any

// SaveOptimum writes each configuration as optimum-benchmark 0.6 does, to directory/NAME/benchmark.json.
func SaveOptimum(directory string, protocol schema.Protocol, processes []*schema.Process) error {
	configurations, err := listConfigurations(processes)
	if err != nil {
		return err
	}
	if err := os.Mkdir(directory, 0o777); err != nil {
		return err
	}
	for i, c := range configurations {
		name := fmt.Sprintf("%d-%.150s-%s", i+1, strings.Join(formatNameParts(c[0].Profile), "-"), c[0].Arm)
		name = strings.TrimSuffix(name, "-")
		if err := os.Mkdir(filepath.Join(directory, name), 0o777); err != nil {
			return err
		}
		err := CreateExclusive(filepath.Join(directory, name, "benchmark.json"), func(w io.Writer) error {
			encoder := json.NewEncoder(w)
			encoder.SetIndent("", "    ")
			return encoder.Encode(
				jsonObject{"config": c.buildOptimumConfig(name, protocol), "report": c.buildOptimumReport()})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c configuration) buildOptimumConfig(name string, protocol schema.Protocol) jsonObject {
	setup, machine := c[0].Setup, c[0].Machine
	backend := jsonObject{
		"name": setup.Tool, "version": schema.NilIfZero(c[0].Build), "task": "text-generation", "model": setup.Model,
		"device": setup.Device, "no_weights": setup.Weights == "random",
		"torch_dtype":          schema.NilIfZero(torchDTypes[setup.DType]),
		"intra_op_num_threads": schema.NilIfZero(setup.Threads),
		"decode":               schema.NilIfZero(setup.Decode), "chunk_cap": schema.NilIfZero(setup.ChunkCap),
	}
	if setup.Quantization != "none" {
		backend["quantization_scheme"] = schema.NilIfZero(setup.Quantization)
	}
	environment := jsonObject{
		"cpu": setup.Hardware, "cpu_count": schema.NilIfZero(machine.Cores),
		"cpu_ram_mb": schema.NilIfZero(float64(machine.MemoryBytes) / 1e6), "platform": schema.NilIfZero(machine.System),
	}
	if !strings.EqualFold(setup.Device, "cpu") {
		environment["cpu"] = schema.NilIfZero(machine.Processor)
		environment["gpu"] = []string{setup.Hardware}
	}
	launcher := "inline"
	if protocol.Calls > 0 {
		launcher = "process"
	}
	return jsonObject{
		"name": name, "backend": backend, "environment": environment, "launcher": jsonObject{"name": launcher},
		"scenario": jsonObject{
			"name": "inference", "iterations": len(c.listTimedSeconds()),
			"warmup_runs": schema.NilIfZero(protocol.Warmups),
			"input_shapes": jsonObject{
				"batch_size": schema.NilIfZero(setup.Batch), "sequence_length": schema.NilIfZero(setup.PromptTokens),
			},
			"generate_kwargs": jsonObject{"max_new_tokens": schema.NilIfZero(setup.NewTokens)},
		},
	}
}

func (c configuration) listTimedSeconds() (seconds []float64) {
	for _, process := range c {
		seconds = append(seconds, process.TimedSeconds()...)
	}
	return seconds
}

func (c configuration) buildOptimumReport() jsonObject {
	report := jsonObject{}
	addPhase := func(phase string, seconds []float64, volume float64, unit string, energy schema.Joules) {
		if len(seconds) > 0 {
			report[phase] = buildOptimumPhase(seconds, volume, unit, energy)
		}
	}
	first := c[0]
	resources := schema.PoolResources(c)
	batch := float64(first.Setup.Batch)
	tokensPerStep := batch
	if first.Setup.NewTokens == 0 { // sequences with different max new tokens have no single rate
		tokensPerStep = 0
	}
	steps, _ := schema.Measure(c, schema.PerToken)
	addPhase("load_model", resources.LoadSeconds, 0, "", schema.Joules{})
	addPhase("prefill", c.listSeconds(schema.PrefillTime), batch, "samples", first.PrefillEnergy)
	addPhase("decode", c.listSeconds(schema.Decode), first.TokenCount(schema.Decode), "tokens", first.DecodeEnergy)
	addPhase("per_token", steps.Samples, tokensPerStep, "tokens", schema.Joules{})
	decode, hasDecode := report["decode"].(jsonObject)
	if !hasDecode {
		addPhase("forward", c.listTimedSeconds(), batch, "samples", schema.Joules{})
	} else if resources.HostBytes > 0 {
		decode["memory"] = jsonObject{
			"unit": "MB", "max_ram": float64(resources.HostBytes) / 1e6,
			"max_allocated": schema.NilIfZero(float64(resources.DeviceBytes) / 1e6),
		}
	}
	return report
}

func buildOptimumPhase(seconds []float64, volume float64, unit string, energy schema.Joules) jsonObject {
	latency := jsonObject{"unit": "s", "values": seconds}
	for name, value := range formats.ComputeOptimumStatistics(seconds) {
		latency[name] = value
	}
	phase := jsonObject{"latency": latency}
	if volume > 0 {
		phase["throughput"] = jsonObject{"unit": unit + "/s", "value": volume / stat.Mean(seconds, nil)}
	}
	if kWh := energy.Total() / schema.JoulesPerKWh; kWh > 0 {
		phase["efficiency"] = jsonObject{"unit": unit + "/kWh", "value": volume / kWh}
		phase["energy"] = jsonObject{
			"unit": "kWh", "total": kWh,
			"cpu": energy.CPU / schema.JoulesPerKWh, "ram": energy.RAM / schema.JoulesPerKWh,
			"gpu": energy.GPU / schema.JoulesPerKWh,
		}
	}
	return phase
}
