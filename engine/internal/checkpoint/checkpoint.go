// Package checkpoint resolves a model's name to its architecture, weights and
// tokenizer.
package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/engine/internal/hub"
	"github.com/decodelab/decodelab/engine/internal/modelconfig"
	"github.com/decodelab/decodelab/engine/internal/safetensors"
	"github.com/decodelab/decodelab/engine/internal/tokenizer"
)

// Checkpoint is a model's configuration, weights and tokenizer. Until Fetch, its weights are random.
type Checkpoint struct {
	modelconfig.Config
	Weights   backends.Weights
	Tokenizer *tokenizer.Tokenizer // nil if there is none
	// Revision is the commit of a Hugging Face model, and is empty for any other.
	Revision string

	configPath string
	locate     locator // nil if there is nothing to fetch
	stored     *safetensors.Weights
}

func newCheckpoint(config modelconfig.Config) *Checkpoint {
	return &Checkpoint{Config: config, Weights: backends.RandomWeights(config.Architecture)}
}

// EOS lists the tokens that end a sequence.
func (c *Checkpoint) EOS() []int32 { return c.SpecialIDs.EOS }

// BOS is the token that replaces an empty prompt. A model without one uses its first EOS token.
func (c *Checkpoint) BOS() int32 {
	return slices.Concat(c.SpecialIDs.BOS, c.SpecialIDs.EOS, []int32{0})[0]
}

// Close invalidates Weights.
func (c *Checkpoint) Close() {
	if c.stored != nil {
		c.stored.Close()
	}
}

// LocalFiles lists the files that Open and Fetch read from a local model.
// It is empty for a built-in or Hugging Face model.
func (c *Checkpoint) LocalFiles() ([]string, error) {
	if c.configPath == "" || c.Revision != "" {
		return nil, nil
	}
	paths := []string{c.configPath}
	if c.locate == nil {
		return paths, nil
	}
	for _, optional := range []string{generationConfigFile, tokenizerFile} {
		if path, err := c.locate(optional); err == nil {
			paths = append(paths, path)
		}
	}
	shards, err := locateShards(c.locate)
	return append(paths, shards...), err
}

const (
	configFile           = "config.json"
	generationConfigFile = "generation_config.json"
	tokenizerFile        = "tokenizer.json"
)

// locator returns the local path of one of a model's files, or an error that
// matches fs.ErrNotExist.
type locator func(file string) (path string, err error)

var errUnknown = errors.New("unknown model: use reference, reference-128, a directory, or a Hugging Face name such as " +
	modelconfig.GPT2Name)

// Open finds a model and reads its configuration, so that it can be rejected before
// its weights are downloaded. With noWeights, name may be a config.json.
func Open(ctx context.Context, name string, noWeights bool) (*Checkpoint, error) {
	if c := newReferenceModel(name); c != nil {
		return c, nil
	}
	info, statErr := os.Stat(name)
	switch {
	case statErr == nil && info.IsDir():
		return openConfig(func(file string) (string, error) {
			path := filepath.Join(name, file)
			_, err := os.Stat(path)
			return path, err
		}, noWeights)
	case statErr == nil && noWeights:
		return openConfig(func(string) (string, error) { return name, nil }, true)
	case statErr == nil:
		return nil, errors.New("it is a file: name the model's directory, or run a config.json without weights")
	case name == modelconfig.GPT2Name && noWeights:
		return parseConfig([]byte(modelconfig.GPT2Config))
	case hub.IsName(name):
		repo := hub.Open(name)
		c, err := openConfig(func(file string) (string, error) { return repo.Fetch(ctx, file) }, noWeights)
		if err != nil {
			return nil, err
		}
		c.Revision = repo.Commit()
		return c, nil
	}
	return nil, errUnknown
}

func openConfig(locate locator, noWeights bool) (*Checkpoint, error) {
	config, err := readFile(locate, configFile, maxConfigBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w (%w)", errUnknown, err)
	} else if err != nil {
		return nil, err
	}
	c, err := parseConfig(config)
	if err != nil {
		return nil, fmt.Errorf("config.json: %w", err)
	}
	if !noWeights {
		c.locate = locate
	}
	c.configPath, err = locate(configFile)
	return c, err
}

func parseConfig(text []byte) (*Checkpoint, error) {
	config, err := modelconfig.Parse(text)
	if err != nil {
		return nil, err
	}
	return newCheckpoint(*config), nil
}

// Fetch reads the weights and the tokenizer, unless the model was opened with noWeights.
func (c *Checkpoint) Fetch() error {
	if c.locate == nil {
		return nil
	}
	// A chat model lists its end-of-turn tokens only in this file.
	err := c.readOptional(generationConfigFile, maxConfigBytes, func(text []byte) error {
		var ids modelconfig.SpecialIDs
		err := json.Unmarshal(text, &ids)
		if ids.EOS != nil {
			c.SpecialIDs.EOS = ids.EOS
		}
		return err
	})
	if err != nil {
		return err
	}
	err = c.readOptional(tokenizerFile, maxTokenizerBytes, func(text []byte) (err error) {
		c.Tokenizer, err = tokenizer.Parse(text)
		return err
	})
	if err != nil {
		return err
	}
	paths, err := locateShards(c.locate)
	if err != nil {
		return err
	}
	c.stored, err = safetensors.Open(paths, c.Family, c.Architecture)
	if err != nil {
		return err
	}
	c.Weights = c.stored
	c.DType = c.stored.DType()
	return nil
}

func (c *Checkpoint) readOptional(file string, limit int64, parse func([]byte) error) error {
	text, err := readFile(c.locate, file, limit)
	if err == nil {
		err = parse(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

const (
	maxConfigBytes    = 16 << 20
	maxTokenizerBytes = 256 << 20
)

func readFile(locate locator, file string, limit int64) ([]byte, error) {
	path, err := locate(file)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && info.Size() > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB, too large for a %s", path, limit>>20, file)
	}
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	return text, err
}
