package formats

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// rateColumnKey is the setting that names a result's column in a side-by-side table.
const rateColumnKey = "column"

var (
	derivedColumnPattern = regexp.MustCompile(
		`(?i)speed.?up|ratio\b|gain|diff|delta|change|improve|faster|comment|note|[%Δ]`)
	// wideColumnPattern matches a column that is named after its test, as in "tg128 t/s".
	wideColumnPattern = regexp.MustCompile(`(?i)^((?:pp|tg) ?\d+(?: ?@ ?d\d+)?)(\W.*)?$`)
	baselinePattern   = regexp.MustCompile(`(?i)\b(old|before|base(line)?|master|main(line)?)\b`)
	buildLinePattern  = regexp.MustCompile(`^build: ([0-9a-f]+ \(\d+\))`)

	llamaBenchRateColumns = selector{"rates", isRateColumn}
	// llamaBenchTableSettings leaves out the model, which is in the setup.
	llamaBenchTableSettings = selector{"settings", func(name string) bool {
		return !isRateColumn(name) && !derivedColumnPattern.MatchString(name) &&
			findTestColumn([]string{name}) < 0 && !strings.EqualFold(name, "model")
	}}
)

func findTestColumn(names []string) int {
	return max(findColumn(names, "test"), findColumn(names, "task"))
}

func isRateColumn(name string) bool {
	isRate := rateUnitPattern.MatchString(name) || wideColumnPattern.MatchString(name) || strings.HasPrefix(name, "TS (")
	return isRate && !derivedColumnPattern.MatchString(name)
}

// isLlamaBenchHeader accepts llama-bench's table, tables with several rate columns side by side,
// and tables with a column for each test.
func isLlamaBenchHeader(names []string) bool {
	if findTestColumn(names) >= 0 {
		return slices.ContainsFunc(names, isRateColumn)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.Contains(name, "/s") && wideColumnPattern.MatchString(name) && isRateColumn(name)
	})
}

func isLlamaBenchRow(table *markdownTable, cells []string) bool {
	testIndex := findTestColumn(table.names)
	if testIndex < 0 {
		return len(cells) == len(table.names) && countNumbers(cells) > 0
	}
	if testIndex >= len(cells) {
		return false
	}
	if _, ok := parseLlamaBenchTest(cells[testIndex]); ok {
		return true
	}
	// A rate with an unknown test becomes a failed row, unless the row is of another table.
	rateIndex := table.selectColumns(llamaBenchRateColumns)[0]
	return len(cells) == len(table.names) && cells[testIndex] != "" && countNumbers(cells[rateIndex:rateIndex+1]) > 0
}

// inferLlamaBenchHeader names the cells of a row that ends with a test and "mean ± deviation".
// It returns nil for any other row.
func inferLlamaBenchHeader(cells []string) []string {
	count := len(cells)
	if count < 2 || !strings.Contains(cells[count-1], "±") {
		return nil
	}
	if _, ok := parseLlamaBenchTest(cells[count-2]); !ok {
		return nil
	}
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("column_", i+1)
	}
	if count >= 6 && strings.HasSuffix(cells[1], "iB") {
		copy(names, []string{"model", "size", "params", "backend"})
	}
	names[count-2], names[count-1] = "test", "t/s"
	return names
}

// parseLlamaBenchRow adds a result for each rate column. A rate is the mean of each repetition's rate.
func parseLlamaBenchRow(p *parser, table *markdownTable, r *row) {
	rateIndexes := r.selectColumns(llamaBenchRateColumns)
	hasTestColumn := findTestColumn(r.names) >= 0
	for position, index := range rateIndexes {
		testName, label := r.text("test", "task"), r.names[index]
		if !hasTestColumn {
			if match := wideColumnPattern.FindStringSubmatch(label); match != nil {
				testName, label = match[1], match[2]
			}
		}
		label = strings.Trim(removeRateUnit(label), " ()[]:,-_")
		text := r.cells[index].text
		if text == "" && len(rateIndexes) > 1 {
			continue
		}
		process := newLlamaBenchTableProcess(table, r, testName, text)
		if label != "" || hasTestColumn && len(rateIndexes) > 1 {
			process.Settings = maps.Clone(process.Settings)
			process.Settings[rateColumnKey] = cmp.Or(label, fmt.Sprint(position+1))
			process.AddExtra(rateColumnKey, process.Settings[rateColumnKey])
		}
		if hasTestColumn && len(rateIndexes) == 2 {
			process.Arm = chooseArm(r.names[index], r.names[rateIndexes[1-position]], position)
		}
		p.add(process, r.line)
	}
}

func removeRateUnit(name string) string {
	if name == "t/s" {
		return ""
	}
	return rateUnitPattern.ReplaceAllString(name, "")
}

// chooseArm makes the first of two columns the baseline, unless only the second is named like one.
func chooseArm(name, otherName string, position int) schema.Arm {
	isBaseline := position == 0
	if isNamed := baselinePattern.MatchString(name); isNamed != baselinePattern.MatchString(otherName) {
		isBaseline = isNamed
	}
	if isBaseline {
		return schema.Baseline
	}
	return schema.Candidate
}

var llamaBenchTableResults = selector{"results", func(name string) bool {
	return columnsExceptModel.accepts(name) && !llamaBenchTableSettings.accepts(name)
}}

func newLlamaBenchTableProcess(table *markdownTable, r *row, testName, rateText string) schema.Process {
	test, isKnownTest := parseLlamaBenchTest(testName)
	process := test.newProcess(r.text("model"))
	settings := r.settingsWithColumns(llamaBenchTableSettings)
	process.Settings = settings.values
	process.Origin = schema.Origin{SharedExtra: settings.columns, Extra: r.extraColumns(llamaBenchTableResults)}
	process.AddExtra("context", test.depth)
	if quantization := r.text("quant", "quantization", "type"); quantization != "" {
		setGGUFType(&process.Setup, quantization)
	}
	process.Setup.Device = r.text("backend")
	process.Setup.Threads, _ = r.lookupValue("threads").(int)
	process.Setup.Hardware = r.text("gpu", "chip", "cpu")
	if process.Setup.Device != "CPU" && r.text("ngl") != "0" && r.text("dev") != "none" {
		process.Setup.Hardware = cmp.Or(process.Setup.Hardware, table.hints.hardware)
	}
	if process.Setup.Model == "" {
		applyModelHint(&process, table.hints.model)
	}

	rate, deviation, err := parseMeanAndDeviation(rateText)
	switch {
	case !isKnownTest:
		process.Profile, process.Setup.Timed = schema.Profile{"case": testName}, ""
		process.Error = fmt.Sprintf("the test %q is not one of llama-bench", testName)
	case err != nil:
		process.Error = "no rate: " + err.Error()
	case rate == 0:
		process.Error = "no rate: it is 0"
	default:
		test.reportRate(&process, rate, deviation)
		process.AddExtra("avg_ts", rate)
	}
	return process
}

// setLlamaBenchBuild applies the line that llama-bench prints after its table.
func (s *tableScanner) setLlamaBenchBuild(line string) {
	if s.table == nil || s.table.format != &llamaBenchTable || !strings.HasPrefix(line, "build: ") {
		return
	}
	if match := buildLinePattern.FindStringSubmatch(line); match != nil {
		for i := s.table.firstProcess; i < len(s.Processes); i++ {
			s.Processes[i].Build = match[1]
		}
		s.table.firstProcess = len(s.Processes)
	}
}
