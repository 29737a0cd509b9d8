package formats

import (
	"regexp"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// parseSGLangOneBatch reads bench_one_batch, whose decode rate is from the median step.
func parseSGLangOneBatch(p *parser, r *row) {
	setup := schema.Setup{
		Tool: "sglang", Timed: schema.TimedDecode,
		Batch: r.count("batch_size"), PromptTokens: r.count("input_len"), NewTokens: r.count("output_len"),
	}
	process := schema.Process{
		Profile: setup.WorkloadProfile(), Setup: setup,
		Settings: r.settings(sglangOneBatchSettings),
	}
	process.Origin.Extra = r.extraColumns(topLevelColumns)
	process.ReportValue(schema.PrefillTime, r.positive("prefill_latency"))
	process.ReportValue(schema.Prefill, r.positive("prefill_throughput"))
	process.ReportValue(schema.Decode, r.positive("median_decode_throughput", "avg_decode_throughput"))
	process.ReportValue(schema.Time, r.positive("total_latency"))
	p.add(process, r.line)
}

var sglangOneBatchSettings = selectNames("run_name")

var (
	sglangPhasePattern = regexp.MustCompile(
		`\b(Prefill|Decode|Total)\. +(?:median |avg )?latency: +([\d.]+) s, (?:median |avg )?throughput: +([\d.]+) token/s`)
	sglangStepPattern = regexp.MustCompile(`\bDecode( \d+)?\. +(?:Batch size: (\d{1,9}), )?latency: `)
)

// sglangConsoleParser reads bench_one_batch's console output, without its warm-up and its single steps.
type sglangConsoleParser struct {
	block    block
	isWarmup bool
}

func (s *sglangConsoleParser) parseLine(p *parser, line string, lineNumber int) error {
	if strings.HasSuffix(line, "Warmup ...") || strings.HasSuffix(line, "Benchmark ...") {
		s.isWarmup = strings.HasSuffix(line, "Warmup ...")
	}
	if s.isWarmup || !strings.Contains(line, "latency: ") {
		return nil
	}
	if step := sglangStepPattern.FindStringSubmatch(line); step != nil {
		if s.block.isOpen() && step[2] != "" && !slices.Contains(s.block.names, "batch_size") {
			s.block.set("batch_size", step[2])
		}
		return nil
	}
	match := sglangPhasePattern.FindStringSubmatch(line)
	if match == nil {
		return nil
	}
	prefix := map[string]string{"Prefill": "prefill", "Decode": "median_decode", "Total": "total"}[match[1]]
	if slices.Contains(s.block.names, prefix+"_latency") || prefix == "prefill" {
		if err := s.flush(p); err != nil {
			return err
		}
	}
	if !s.block.isOpen() {
		s.block.start(p, lineNumber)
	}
	s.block.set(prefix+"_latency", match[2])
	s.block.set(prefix+"_throughput", match[3])
	return nil
}

func (s *sglangConsoleParser) flush(p *parser) error {
	return s.block.parseWith(p, parseSGLangOneBatch)
}
