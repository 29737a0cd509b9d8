// Package export writes results as run files and in other tools' formats.
package export

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"regexp"

	"github.com/decodelab/decodelab/analysis/internal/formats"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// WriteRunFile writes the header, and then one line for each process.
func WriteRunFile(w io.Writer, protocol schema.Protocol, processes []schema.Process) error {
	encoder := json.NewEncoder(w)
	if err := encoder.Encode(formats.NewRunFileHeader(protocol)); err != nil {
		return err
	}
	for i := range processes {
		if err := encoder.Encode(&processes[i]); err != nil {
			return err
		}
	}
	return nil
}

// CreateExclusive leaves either a complete new file or none. It never replaces a file.
func CreateExclusive(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// configuration is the processes that are repeats of one another.
type configuration []*schema.Process

// listConfigurations leaves out those that failed.
func listConfigurations(processes []*schema.Process) (configurations []configuration, err error) {
	for _, group := range schema.GroupRepeats(processes) {
		if group[0].Error == "" {
			configurations = append(configurations, group)
		}
	}
	if len(configurations) == 0 {
		return nil, errors.New("there are no measurements to export")
	}
	return configurations, nil
}

// measure returns nil if the configuration lacks the metric.
func (c configuration) measure(metric schema.Metric) any {
	if measurement, found := schema.Measure(c, metric); found {
		return measurement.Value
	}
	return nil
}

// listSeconds returns the raw times of a metric, with a rate as the time for one call's tokens.
func (c configuration) listSeconds(metric schema.Metric) (seconds []float64) {
	for _, process := range c {
		seconds = process.AppendSeconds(seconds, metric, c[0].TokenCount(metric))
	}
	return seconds
}

var unsafeNameCharacters = regexp.MustCompile(`[^\pL\pN_.+-]+`)

// formatNameParts formats a profile as key=value, fit for the name of a benchmark or a directory.
func formatNameParts(profile schema.Profile) (parts []string) {
	sanitize := func(text string) string { return unsafeNameCharacters.ReplaceAllString(text, "_") }
	for _, key := range profile.Keys() {
		parts = append(parts, sanitize(key)+"="+sanitize(schema.FormatValue(profile[key])))
	}
	return parts
}

var torchDTypes = map[string]string{"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
