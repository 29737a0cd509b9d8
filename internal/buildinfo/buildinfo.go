// Package buildinfo reports which version of decodelab is linked into the running program.
package buildinfo

import (
	"runtime/debug"
	"slices"
	"strings"
)

// ModulePath is the path of the decodelab module.
const ModulePath = "github.com/decodelab/decodelab"

const developmentVersion = "devel"

// Version returns the module's version, whether it is the main module or a dependency.
// It returns "devel" if the build recorded no version or replaced the module.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return developmentVersion
	}
	return findVersion(info)
}

func findVersion(info *debug.BuildInfo) string {
	for _, module := range slices.Concat(info.Deps, []*debug.Module{&info.Main}) {
		if module.Path == ModulePath && module.Replace == nil && strings.HasPrefix(module.Version, "v") {
			return module.Version
		}
	}
	return developmentVersion
}
