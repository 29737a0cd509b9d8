package export

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// WriteGoBenchmarks writes a line for each process, or for each call if one process made them all.
func WriteGoBenchmarks(w io.Writer, processes []*schema.Process) error {
	configurations, err := listConfigurations(processes)
	if err != nil {
		return err
	}
	text := bytes.NewBufferString("Unit tokens/s better=higher\n")
	for _, c := range configurations {
		first := c[0]
		writeGoConfiguration(text, first)
		if len(c) == 1 && len(first.Calls) > 1 {
			c = nil
			for call := range slices.Chunk(first.Calls, 1) {
				c = append(c, &schema.Process{Setup: first.Setup, Calls: call})
			}
		}
		name := strings.Join(append([]string{"BenchmarkDecodelab"}, formatNameParts(first.Profile)...), "/")
		for _, process := range c {
			seconds := process.TimedSeconds()
			if len(seconds) == 0 {
				continue
			}
			fmt.Fprintf(text, "%s\t%d\t%g ns/op", name, len(seconds), 1e9*stat.Mean(seconds, nil))
			if rate := (configuration{process}).measure(schema.Decode); rate != nil {
				fmt.Fprintf(text, "\t%g tokens/s", rate)
			}
			text.WriteByte('\n')
		}
	}
	_, err = text.WriteTo(w)
	return err
}

func writeGoConfiguration(text *bytes.Buffer, process *schema.Process) {
	fmt.Fprintf(text, "arm: %s\n", process.Arm)
	// The setup may differ between arms, and benchstat would then put them in separate tables.
	if process.Arm != "" || process.Profile["device"] != nil {
		return
	}
	setup := process.Setup
	for _, line := range [][2]string{{"cpu", setup.Hardware}, {"model", setup.Model}, {"dtype", setup.DType}} {
		if process.Profile[line[0]] == nil {
			fmt.Fprintf(text, "%s: %s\n", line[0], strings.Join(strings.Fields(line[1]), " "))
		}
	}
}
