package formats

import (
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
)

// header is shared by the rows that have the same names.
type header struct {
	names   []string
	indexes map[string]int  // by name, and by normalized name
	table   *csvtable.Table // nil unless the rows are CSV

	// Caches that let rows share memory
	lookups      map[string]int
	typedColumns []*Column
	lastCells    []cell
	lastValues   []any
	settingMaps  map[string]sharedSettings
	selections   map[string][]int
}

func newHeader(names []string) *header {
	h := &header{
		names:       names,
		indexes:     make(map[string]int, 2*len(names)),
		lookups:     map[string]int{},
		settingMaps: map[string]sharedSettings{},
		selections:  map[string][]int{},
	}
	for i, name := range names {
		h.indexes[csvtable.NormalizeColumnName(name)] = i
	}
	for i, name := range names { // "ts" and "t/s" are different columns
		h.indexes[name] = i
	}
	return h
}

// indexOf ignores letter case and punctuation, unless a name matches exactly. It is -1 if none matches.
func (h *header) indexOf(name string) int {
	index, found := h.lookups[name]
	if found {
		return index
	}
	if index, found = h.indexes[name]; !found {
		index, found = h.indexes[csvtable.NormalizeColumnName(name)]
	}
	if !found {
		index = -1
	}
	h.lookups[name] = index
	return index
}

func (h *header) has(name string) bool { return h.indexOf(name) >= 0 }

func (h *header) hasAll(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !h.has(name) })
}

// selector chooses columns by name. Its id keys a cache.
type selector struct {
	id      string
	accepts func(name string) bool
}

var (
	allColumns         = selector{"all", func(string) bool { return true }}
	topLevelColumns    = selector{"top level", func(name string) bool { return !strings.Contains(name, ".") }}
	columnsExceptModel = selector{"except model", func(name string) bool { return !strings.EqualFold(name, "model") }}
)

// selectNames chooses the columns with exactly these names.
func selectNames(names ...string) selector {
	return selector{strings.Join(names, ","), func(name string) bool { return slices.Contains(names, name) }}
}

func (h *header) selectColumns(s selector) []int {
	indexes, found := h.selections[s.id]
	if found {
		return indexes
	}
	for i, name := range h.names {
		if name != "" && s.accepts(name) {
			indexes = append(indexes, i)
		}
	}
	h.selections[s.id] = indexes
	return indexes
}
