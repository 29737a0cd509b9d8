package gpu

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

//go:embed kernels
var kernelFiles embed.FS

// kernel is a file of the kernels directory, with the macros that are compiled into it.
type kernel struct {
	name, preamble string
	attributes     driver.KernelAttributes
}

// defines are macros. A value is an int, a bool, a float64, a quant.DType, or another macro's name.
type defines map[string]any

func (d defines) String() string {
	var text strings.Builder
	for _, macro := range slices.Sorted(maps.Keys(d)) {
		value := d[macro]
		switch typed := value.(type) {
		case bool:
			value = boolToInt(typed)
		case float64:
			value = fmt.Sprintf("%xf", float32(max(-math.MaxFloat32, min(typed, math.MaxFloat32))))
		case quant.DType:
			value = strings.ToUpper(typed.String())
		}
		fmt.Fprintln(&text, "#define", macro, value)
	}
	return text.String()
}

// mergeDefines returns a new set, in which later values override earlier ones.
func mergeDefines(sets ...defines) defines {
	merged := defines{}
	for _, set := range sets {
		maps.Copy(merged, set)
	}
	return merged
}

func boolToInt(value bool) int {
	if value {
		return 1
	}
	return 0
}

// buildSource returns a self-contained source.
func (k kernel) buildSource(info driver.Info) string {
	deviceDefines := defines{"IS_CPU": !info.IsGPU, "HAS_TENSOR_CORES": info.HasTensorCores}
	return k.preamble + deviceDefines.String() +
		expandIncludes("dialect_"+string(info.Dialect)+".h") + expandIncludes("common.h") + expandIncludes(k.name+".c")
}

var includePattern = regexp.MustCompile(`(?m)^#include ".*"$`)

func expandIncludes(fileName string) string {
	text, err := kernelFiles.ReadFile("kernels/" + fileName)
	if err != nil {
		panic(err) // the names are constants
	}
	return includePattern.ReplaceAllStringFunc(string(text), func(line string) string {
		return expandIncludes(strings.Split(line, `"`)[1])
	})
}

// KernelVersion is a digest of all kernel sources. Self-test and autotuning results are cached under it.
var KernelVersion = sync.OnceValue(func() string {
	digest := sha256.New()
	paths, _ := fs.Glob(kernelFiles, "kernels/*") // the pattern is valid
	for _, path := range paths {
		text, _ := kernelFiles.ReadFile(path)
		digest.Write(text)
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:6])
})
