package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Profile names a benchmark case. Its values are strings, numbers or booleans.
type Profile map[string]any

// leadingKeys are displayed first, in this order.
var leadingKeys = []string{
	"source", "capture", "case", "device", "batch", "batch_size", "prompt", "new", "depth", "width", "layers",
}

// Keys lists the profile's keys in display order.
func (p Profile) Keys() []string {
	rank := func(key string) int {
		if index := slices.Index(leadingKeys, key); index >= 0 {
			return index
		}
		return len(leadingKeys)
	}
	keys := slices.Sorted(maps.Keys(p))
	slices.SortStableFunc(keys, func(a, b string) int { return rank(a) - rank(b) })
	return keys
}

func (p Profile) String() string {
	var parts []string
	for _, key := range p.Keys() {
		if key == "case" {
			parts = append(parts, fmt.Sprint(p[key]))
		} else {
			parts = append(parts, key+" "+FormatValue(p[key]))
		}
	}
	return strings.Join(parts, ", ")
}

// Copy returns a profile that is safe to change, even if p is nil.
func (p Profile) Copy() Profile {
	clone := make(Profile, len(p))
	maps.Copy(clone, p)
	return clone
}

// EncodeKey returns a string that is equal only for equal maps. 8, 8.0 and "8" are equal values.
func EncodeKey[V any](values map[string]V) string {
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key = append(append(key, name...), 0)
		key = append(append(key, FormatValue(values[name])...), 0)
	}
	return string(key)
}

// isIdentical is a cheap test that implies equal EncodeKey results.
func (p Profile) isIdentical(other Profile) bool {
	return maps.EqualFunc(p, other, func(a, b any) bool { return reflect.ValueOf(a).Comparable() && a == b })
}

// FormatValue formats a profile's value, without an exponent for a float that is an integer.
func FormatValue(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case int:
		return strconv.Itoa(value)
	case float64:
		if isInteger(value) {
			return strconv.FormatInt(int64(value), 10)
		}
	}
	return fmt.Sprint(value)
}

func isInteger(value float64) bool { return value == math.Trunc(value) && math.Abs(value) < 1<<53 }

// MarshalJSON writes the float 8 as 8.0, so that UnmarshalJSON restores each value's type.
func (p Profile) MarshalJSON() ([]byte, error) {
	values := maps.Clone(map[string]any(p))
	for key, value := range values {
		if number, isFloat := value.(float64); isFloat && isInteger(number) {
			values[key] = json.Number(FormatValue(number) + ".0")
		}
	}
	return json.Marshal(values)
}

// UnmarshalJSON reads a number without a fraction or an exponent as an int.
func (p *Profile) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var values map[string]any
	if err := decoder.Decode(&values); err != nil {
		return err
	}
	for key, value := range values {
		number, isNumber := value.(json.Number)
		if !isNumber {
			continue
		}
		var err error
		if values[key], err = strconv.Atoi(number.String()); err != nil {
			values[key], err = number.Float64()
		}
		if err != nil {
			return fmt.Errorf("profile key %q: %w", key, err)
		}
	}
	*p = values
	return nil
}
