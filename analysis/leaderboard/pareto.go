package leaderboard

import (
	"cmp"
	"math"
	"strings"

	"github.com/decodelab/decodelab/analysis/frame"
)

// Pareto keeps the rows that no other row dominates: is at least as good in both columns, and better
// in one. Higher is better, or with "-name" lower. The result is ordered from the best x.
func Pareto(table frame.Frame, x, y string) frame.Frame {
	xColumn, xOrder, _ := parseObjective(x)
	yColumn, yOrder, ySign := parseObjective(y)
	sorted := table.Sort(xOrder, yOrder)
	xs, xErr := sorted.Floats(xColumn)
	ys, yErr := sorted.Floats(yColumn)
	if err := cmp.Or(xErr, yErr); err != nil {
		return frame.Failed(err)
	}
	var front []int
	bestX, bestY := math.NaN(), math.Inf(-1)
	for row := range xs {
		value := ySign * ys[row]
		if !math.IsNaN(xs[row]) && value > bestY {
			bestX, bestY = xs[row], value
		}
		if xs[row] == bestX && value == bestY {
			front = append(front, row)
		}
	}
	return sorted.Take(front...)
}

// parseObjective returns the Sort key that puts the best value first, and the sign that makes higher better.
func parseObjective(objective string) (column, sortKey string, sign float64) {
	if column, isMinimized := strings.CutPrefix(objective, "-"); isMinimized {
		return column, column, -1
	}
	return objective, "-" + objective, 1
}
