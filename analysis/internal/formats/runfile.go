package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// RunFileVersion is the version of the run files that are written. Every earlier version stays readable.
const RunFileVersion = 1

const runFileFormat = "decodelab.runs"

// maxSteps bounds the step times that a small file can expand to.
const maxSteps = 50_000_000

// RunFileHeader is the first line of a run file. Each later line is a schema.Process.
type RunFileHeader struct {
	Format   string          `json:"format"`
	Version  int             `json:"version"`
	Protocol schema.Protocol `json:"protocol,omitzero"`
	// Inputs are the digests, by name, of the models and files that the experiment read.
	Inputs map[string]string `json:"inputs,omitempty"`
}

// NewRunFileHeader returns a header of the current version.
func NewRunFileHeader(protocol schema.Protocol) RunFileHeader {
	return RunFileHeader{Format: runFileFormat, Version: RunFileVersion, Protocol: protocol}
}

// ParseRunFile returns every process in text. It returns ErrUnknownFormat if text is not a run file.
func ParseRunFile(text []byte) (*Document, error) {
	if !isRunFile(text) {
		return nil, ErrUnknownFormat
	}
	decoder := json.NewDecoder(bytes.NewReader(text[findJSONStart(text):]))
	var header RunFileHeader
	if err := decoder.Decode(&header); err != nil {
		return nil, fmt.Errorf("the header is damaged: %w", err)
	}
	if header.Version < 1 || header.Version > RunFileVersion {
		return nil, fmt.Errorf("the run file has version %d, and this decodelab reads up to %d; upgrade it",
			header.Version, RunFileVersion)
	}
	const minProcessBytes = 128
	capacity := min(bytes.Count(text, []byte("\n")), len(text)/minProcessBytes)
	document := &Document{Protocol: header.Protocol, Inputs: header.Inputs, Processes: make([]schema.Process, 0, capacity)}
	for {
		var process schema.Process
		err := decoder.Decode(&process)
		if errors.Is(err, io.EOF) {
			return document, validateProcesses(document.Processes)
		}
		if err != nil {
			return nil, fmt.Errorf("process %d is truncated or damaged: %w", len(document.Processes)+1, err)
		}
		document.Processes = append(document.Processes, process)
	}
}

func (p *parser) parseRunFile() error {
	document, err := ParseRunFile(p.Text)
	if err != nil {
		return err
	}
	p.Document = *document
	return nil
}

func validateProcesses(processes []schema.Process) error {
	var stepCount float64
	for i := range processes {
		if err := processes[i].Validate(); err != nil {
			return err
		}
		for _, call := range processes[i].Calls {
			for _, chunk := range call.Chunks {
				stepCount += float64(chunk.Steps)
			}
		}
	}
	if stepCount > maxSteps {
		return fmt.Errorf("the file has over %d steps of decode, the limit", maxSteps)
	}
	return nil
}
