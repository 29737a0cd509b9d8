package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
)

const (
	singleFile = "model.safetensors"
	indexFile  = singleFile + ".index.json"
)

// locateShards returns the local paths of the weight files.
func locateShards(locate locator) ([]string, error) {
	files, err := listShards(locate)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i], err = locate(file)
		if err != nil {
			return nil, fmt.Errorf("weights file %s: %w", file, err)
		}
	}
	return paths, nil
}

func listShards(locate locator) ([]string, error) {
	if _, err := locate(singleFile); !errors.Is(err, fs.ErrNotExist) {
		return []string{singleFile}, err
	}
	text, err := readFile(locate, indexFile, maxConfigBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("its weights are missing: there is neither %s nor an index of shards (%w)",
			singleFile, err)
	} else if err != nil {
		return nil, err
	}
	var index struct {
		Files map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(text, &index); err != nil {
		return nil, fmt.Errorf("%s: %w", indexFile, err)
	}
	files := slices.Compact(slices.Sorted(maps.Values(index.Files)))
	for _, file := range files {
		if !filepath.IsLocal(file) || file != filepath.Base(file) {
			return nil, fmt.Errorf("%s names %q, which is not a file in the same directory", indexFile, file)
		}
	}
	return files, nil
}
