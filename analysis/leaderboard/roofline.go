package leaderboard

import (
	"fmt"

	"github.com/decodelab/decodelab/analysis/frame"
)

// AddRoofline compares each row's decode speed with the limit that memory bandwidth sets.
// bytesPerToken is a frame expression, such as "2e9 * params_b", for the bytes that one decode step
// reads, which is about the model's size. It keeps the rows that have both values, and adds:
//
//	token_bytes        bytesPerToken
//	limit_gb_per_s     the bandwidth
//	share_of_roofline  steps per second times their bytes, divided by the bandwidth
func AddRoofline(table frame.Frame, bytesPerToken string, gbPerSecond float64) frame.Frame {
	if !(gbPerSecond > 0) {
		return frame.Failed(fmt.Errorf("the bandwidth is %g GB/s; it must be positive", gbPerSecond))
	}
	return table.Where(decodeRate, ">", 0).
		Eval("token_bytes = "+bytesPerToken).Where("token_bytes", ">", 0).
		Eval(fmt.Sprintf("limit_gb_per_s = %.17e", gbPerSecond),
			// A batch reads the weights once.
			"share_of_roofline = batch > 0 ? decode_tokens_per_s / batch / (1e9 * limit_gb_per_s / token_bytes) : nil")
}

// Roofline is AddRoofline with a Go function in place of the expression.
func Roofline(table frame.Frame, bytesPerToken func(row map[string]any) float64, gbPerSecond float64) frame.Frame {
	table = table.Where(decodeRate, ">", 0).With("token_bytes", func(row map[string]any) any { return bytesPerToken(row) })
	return AddRoofline(table, "token_bytes", gbPerSecond)
}
