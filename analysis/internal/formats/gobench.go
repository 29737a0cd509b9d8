package formats

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"

	"github.com/decodelab/decodelab/analysis/internal/schema"
	"github.com/decodelab/decodelab/analysis/stats"
)

// goBenchmark is the lines of one benchmark.
type goBenchmark struct {
	process schema.Process
	line    int
	units   []string
	values  [][]float64 // by unit
}

// parseGoBenchmarks reads `go test -bench`. Names repeat across packages, so the package is in the profile.
func (p *parser) parseGoBenchmarks() error {
	var benchmarks []*goBenchmark
	byName := map[[2]string]*goBenchmark{}
	reader := benchfmt.NewReader(bytes.NewReader(p.Text), "")
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.Result:
			key := [2]string{strings.TrimSpace(record.GetConfig("pkg")), record.Name.String()}
			if byName[key] == nil {
				byName[key] = &goBenchmark{process: newGoProcess(key[0], key[1])}
				byName[key].process.Setup.Hardware = strings.TrimSpace(record.GetConfig("cpu"))
				_, byName[key].line = record.Pos()
				benchmarks = append(benchmarks, byName[key])
			}
			if err := cmp.Or(byName[key].addResult(record), checkRowCount(len(benchmarks))); err != nil {
				return err
			}
		case *benchfmt.SyntaxError: // a benchmark that logs breaks its own line
			p.warn("line %d was not read: %s", record.Line, record.Msg)
		}
	}
	p.Processes = slices.Grow(p.Processes, len(benchmarks))
	for _, benchmark := range benchmarks {
		for i, unit := range benchmark.units {
			benchmark.process.AddExtra(unit, stats.Median(benchmark.values[i]))
		}
		p.add(benchmark.process, benchmark.line)
	}
	p.addGoFailures()
	return reader.Err()
}

func newGoProcess(packagePath, name string) schema.Process {
	process := schema.Process{Profile: schema.Profile{"case": name}, Setup: schema.Setup{Tool: "go", Timed: "iteration"}}
	if packagePath != "" {
		process.Profile["pkg"] = packagePath
	}
	return process
}

func (b *goBenchmark) addResult(result *benchfmt.Result) error {
	_, isZero := result.Value("ns/op") // benchfmt converts any other value to sec/op
	seconds, isTimed := result.Value("sec/op")
	if isZero || isTimed && !stats.IsTime(seconds) {
		_, line := result.Pos()
		return fmt.Errorf("line %d: the time is %g; expected a positive finite number", line, seconds)
	}
	if isTimed {
		b.process.Calls = append(b.process.Calls, schema.Call{Seconds: seconds})
	}
	for _, value := range result.Values {
		unit, number := value.Unit, value.Value
		if value.OrigUnit != "" {
			unit, number = value.OrigUnit, value.OrigValue
		}
		index := slices.Index(b.units, unit)
		if index < 0 {
			index = len(b.units)
			b.units = append(b.units, unit)
			b.values = append(b.values, nil)
		}
		b.values[index] = append(b.values[index], number)
	}
	return nil
}

var goFailurePattern = regexp.MustCompile(`--- FAIL: Benchmark(\S+)|^(panic: .*)|^FAIL\s+\S+ (\[.* failed\])`)

// addGoFailures adds a failed result for each failed benchmark, panic and build failure.
func (p *parser) addGoFailures() {
	var packagePath, hardware string
	lineNumber := 0
	for line := range bytes.Lines(p.Text) {
		lineNumber++
		if rest, found := bytes.CutPrefix(line, []byte("pkg:")); found {
			packagePath = string(bytes.TrimSpace(rest))
		}
		if rest, found := bytes.CutPrefix(line, []byte("cpu:")); found {
			hardware = string(bytes.TrimSpace(rest))
		}
		if !bytes.Contains(line, []byte("FAIL")) && !bytes.HasPrefix(line, []byte("panic: ")) {
			continue
		}
		if match := goFailurePattern.FindStringSubmatch(strings.TrimSpace(string(line))); match != nil {
			process := newGoProcess(packagePath, cmp.Or(match[1], "go test"))
			process.Setup.Hardware = hardware
			process.Error = cmp.Or(match[2], match[3], "the benchmark failed")
			p.add(process, lineNumber)
		}
	}
}
