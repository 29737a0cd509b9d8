package csvtable

import "math"

// maxDecimalDigits is the most digits that always fit an int.
const maxDecimalDigits = 18

// scanDecimal parses the most common numbers, such as -12 or 0.125, in one pass. The value is
// mantissa / 10^scale. It reports false for any other syntax, and for an integer with leading zeros.
func scanDecimal(cell string) (mantissa, scale int, ok bool) {
	digits := trimSign(cell)
	point := -1
	for i := range len(digits) {
		if digit := digits[i] - '0'; digit <= 9 {
			mantissa = mantissa*10 + int(digit)
		} else if digits[i] == '.' && point < 0 {
			point = i
		} else {
			return 0, 0, false
		}
	}
	if point < 0 {
		ok = digits != "" && len(digits) <= maxDecimalDigits && (digits[0] != '0' || len(digits) == 1)
	} else {
		scale = len(digits) - point - 1
		digitCount := len(digits) - 1
		if digits[0] == '0' {
			digitCount--
		}
		ok = scale > 0 && digitCount <= maxDecimalDigits && mantissa != 0 // zero may be negative
	}
	if ok && cell[0] == '-' {
		mantissa = -mantissa
	}
	return mantissa, scale, ok
}

// decimalToFloat returns mantissa / 10^scale, correctly rounded. It corrects the quotient by its
// exact remainder, and reports false if the result is too near a rounding tie to be certain.
func decimalToFloat(mantissa, scale int) (float64, bool) {
	divisor := math.Pow10(scale) // exact up to 10^22
	high := float64(mantissa)
	low := float64(mantissa - int(high))
	quotient := high / divisor
	if low == 0 {
		return quotient, true
	}
	correction := (math.FMA(-quotient, divisor, high) + low) / divisor
	value := quotient + correction*(1+1e-9)
	return value, value == quotient+correction*(1-1e-9)
}
