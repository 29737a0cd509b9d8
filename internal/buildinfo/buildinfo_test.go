package buildinfo

import (
	"runtime/debug"
	"testing"
)

func TestFindVersion(t *testing.T) {
	released := debug.Module{Path: ModulePath, Version: "v1.2.3"}
	replaced := debug.Module{Path: ModulePath, Version: "v1.2.3", Replace: &debug.Module{Path: "../decodelab"}}
	application := debug.Module{Path: "example.com/application", Version: "v9.0.0"}
	tests := []struct {
		name     string
		info     debug.BuildInfo
		expected string
	}{
		{"main module", debug.BuildInfo{Main: released}, "v1.2.3"},
		{"checkout", debug.BuildInfo{Main: debug.Module{Path: ModulePath, Version: "(devel)"}}, "devel"},
		{"dependency", debug.BuildInfo{Main: application, Deps: []*debug.Module{&released}}, "v1.2.3"},
		{"replaced dependency", debug.BuildInfo{Main: application, Deps: []*debug.Module{&replaced}}, "devel"},
	}
	for _, test := range tests {
		if actual := findVersion(&test.info); actual != test.expected {
			t.Errorf("%s: version is %q; expected %q", test.name, actual, test.expected)
		}
	}
}
