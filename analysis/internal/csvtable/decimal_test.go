package csvtable

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestFloatsMatchStrconv(t *testing.T) {
	cells := []string{"-0.0", "0.0", "1.", ".5", "+2.5", "9007199254740993.0", "4503599627370497.5", "0.000000000000000000001"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200_000 {
		value := random.NormFloat64() * math.Pow10(random.IntN(20)-4)
		cells = append(cells, strconv.FormatFloat(value, 'f', 1+random.IntN(19), 64))
	}
	columns, err := ReadColumns("x\n" + strings.Join(cells, "\n"))
	if err != nil {
		t.Fatal(err)
	}
	for row, cell := range cells {
		expected, _ := strconv.ParseFloat(cell, 64)
		if actual := columns[0].Floats[row]; math.Float64bits(actual) != math.Float64bits(expected) {
			t.Fatalf("%s is parsed as %v; expected %v", cell, actual, expected)
		}
	}
}
