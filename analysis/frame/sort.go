package frame

import (
	"math"
	"math/bits"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
)

// Sort orders the rows by the named columns; "-name" sorts that column descending. The sort is
// stable. Status markers follow the numbers, and missing values are last.
func (f Frame) Sort(names ...string) Frame {
	var keys [][]uint64
	for _, name := range names {
		c, descending, err := f.findSortColumn(name)
		if err != nil {
			return Failed(err)
		}
		keys = append(keys, sortKeys(c, descending)...)
	}
	if len(keys) == 0 {
		return f
	}
	return f.take(sortRows(keys))
}

func (f Frame) findSortColumn(name string) (c *column, descending bool, err error) {
	if f.columnIndex(name) < 0 {
		name, descending = strings.CutPrefix(name, "-")
	}
	c, err = f.findColumn(name)
	return c, descending, err
}

// sortKeys returns one or two keys per row whose lexicographic order is the column's order.
func sortKeys(c *column, descending bool) [][]uint64 {
	const signBit = 1 << 63
	var inversion uint64
	if descending {
		inversion = math.MaxUint64
	}
	if c.kind == stringKind {
		return [][]uint64{gather(rankDictionary(c.dictionary, descending), c.codes, 0)}
	}
	keys := make([]uint64, c.length)
	hasMissing := c.missing != nil
	if c.kind == intKind {
		for row, value := range c.ints {
			keys[row] = uint64(value) ^ signBit ^ inversion
		}
	} else {
		for row, value := range c.asFloats() {
			if math.IsNaN(value) {
				hasMissing = true
				continue
			}
			raw := math.Float64bits(value + 0) // adding 0 converts -0 to 0
			keys[row] = raw ^ (uint64(int64(raw)>>63) | signBit) ^ inversion
		}
	}
	if !hasMissing {
		return [][]uint64{keys}
	}
	classes := make([]uint64, c.length) // 0 for a number
	markerRanks := rankDictionary(c.dictionary, false)
	for row := range classes {
		if c.hasString(row) {
			classes[row] = 1 + markerRanks[c.codes[row]]
		} else if c.isMissing(row) {
			classes[row] = 1 + uint64(len(c.dictionary))
		}
	}
	return [][]uint64{classes, keys}
}

// rankDictionary gives code 0, the missing value, the last rank.
func rankDictionary(dictionary []string, descending bool) []uint64 {
	if dictionary == nil {
		return nil
	}
	codes := rowRange(1, len(dictionary))
	slices.SortFunc(codes, func(a, b int32) int { return strings.Compare(dictionary[a], dictionary[b]) })
	if descending {
		slices.Reverse(codes)
	}
	ranks := make([]uint64, len(dictionary))
	for rank, code := range append(codes, 0) {
		ranks[code] = uint64(rank)
	}
	return ranks
}

type sortItem struct {
	key uint64
	row int32
}

// sortRows returns the row indices in stable lexicographic order of keys.
func sortRows(keys [][]uint64) []int32 {
	items := make([]sortItem, len(keys[0]))
	parallelRows(len(items), func(start, end int) {
		for row := start; row < end; row++ {
			items[row] = sortItem{keys[0][row], int32(row)}
		}
	})
	radixSort(items, make([]sortItem, len(items)), keys[1:])
	rows := make([]int32, len(items))
	for i, item := range items {
		rows[i] = item.row
	}
	return rows
}

const (
	maxRadixBits         = 11
	insertionSortMaxSize = 24
)

// radixSort is a most-significant-digit sort. It loads the next of tieBreakers only for rows
// that tie, and sorts large inputs' buckets in parallel. scratch is as long as items.
func radixSort(items, scratch []sortItem, tieBreakers [][]uint64) {
	if len(items) <= insertionSortMaxSize {
		insertionSort(items, tieBreakers)
		return
	}
	low, high := items[0].key, items[0].key
	for _, item := range items {
		low, high = min(low, item.key), max(high, item.key)
	}
	if low == high {
		if len(tieBreakers) > 0 {
			for i := range items {
				items[i].key = tieBreakers[0][items[i].row]
			}
			radixSort(items, scratch, tieBreakers[1:])
		}
		return
	}
	shift := max(bits.Len64(high-low)-min(bits.Len(uint(len(items))), maxRadixBits), 0)
	ends := make([]int32, (high-low)>>shift+2)
	for _, item := range items {
		ends[(item.key-low)>>shift+1]++
	}
	for digit := 1; digit < len(ends); digit++ {
		ends[digit] += ends[digit-1]
	}
	for _, item := range items { // advances each bucket's start to its end
		digit := (item.key - low) >> shift
		scratch[ends[digit]] = item
		ends[digit]++
	}
	sortBuckets(items, scratch, ends[:len(ends)-1], tieBreakers)
}

// sortBuckets sorts each bucket of partitioned into items.
func sortBuckets(items, partitioned []sortItem, ends []int32, tieBreakers [][]uint64) {
	sortBucket := func(bucket int) {
		start, end := int32(0), ends[bucket]
		if bucket > 0 {
			start = ends[bucket-1]
		}
		if end-start == 1 {
			items[start] = partitioned[start]
		} else if end > start {
			copy(items[start:end], partitioned[start:end])
			radixSort(items[start:end], partitioned[start:end], tieBreakers)
		}
	}
	if len(items) < 2*minParallelRows {
		for bucket := range ends {
			sortBucket(bucket)
		}
		return
	}
	sortConcurrently(len(ends), len(items), sortBucket)
}

// sortConcurrently hands out buckets one at a time, since their sizes differ.
func sortConcurrently(bucketCount, rowCount int, sortBucket func(bucket int)) {
	var claimed atomic.Int64
	parallelFor(runtime.GOMAXPROCS(0), rowCount, func(int, int) {
		for bucket := int(claimed.Add(1)) - 1; bucket < bucketCount; bucket = int(claimed.Add(1)) - 1 {
			sortBucket(bucket)
		}
	})
}

func insertionSort(items []sortItem, tieBreakers [][]uint64) {
	for i := 1; i < len(items); i++ {
		item, j := items[i], i
		for ; j > 0 && item.key <= items[j-1].key; j-- {
			if item.key == items[j-1].key && !precedes(item.row, items[j-1].row, tieBreakers) {
				break
			}
			items[j] = items[j-1]
		}
		items[j] = item
	}
}

func precedes(a, b int32, keys [][]uint64) bool {
	for _, key := range keys {
		if key[a] != key[b] {
			return key[a] < key[b]
		}
	}
	return false
}
