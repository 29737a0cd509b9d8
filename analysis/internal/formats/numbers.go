package formats

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	rateUnitPattern = regexp.MustCompile(`(?i)\b(t|tok|tokens?)/s(ec)?\b`)
	// The sign between the numbers is ±, +/-, or what a Windows code page made of ±.
	deviationPattern = regexp.MustCompile(`^(\d[\d.,]*)\**(?:\s*(?:\+/?-|[^\x00-\x7f]{1,3}|\?)\s*(\d[\d.,]*))?(?:\s.*)?$`)
	thousandsPattern = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+$`)
)

// parseMeanAndDeviation reads "64.25 ± 0.20" or "64.25". It ignores a comment after a space.
func parseMeanAndDeviation(text string) (mean, deviation float64, err error) {
	match := deviationPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, 0, fmt.Errorf("%.40q is not a number", text)
	}
	if mean, err = parseDecimal(match[1]); err == nil && match[2] != "" {
		deviation, err = parseDecimal(match[2])
	}
	return mean, deviation, err
}

// parseDecimal accepts a decimal comma, which the C locale of some systems prints, and thousands
// separators before a decimal mark.
func parseDecimal(text string) (float64, error) {
	if thousandsPattern.MatchString(text) {
		return 0, fmt.Errorf("the comma in %q may mark decimals or thousands; write it with a decimal point", text)
	}
	normalized := strings.ReplaceAll(text, ",", "")
	if strings.LastIndexByte(text, ',') > strings.LastIndexByte(text, '.') {
		normalized = strings.Replace(strings.ReplaceAll(text, ".", ""), ",", ".", 1)
	}
	number, err := strconv.ParseFloat(normalized, 64)
	if err != nil || math.IsInf(number, 0) {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return number, nil
}
