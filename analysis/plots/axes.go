package plots

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// No measurement is outside these magnitudes, and axis arithmetic is safe within them.
const minMagnitude, maxMagnitude = 1e-30, 1e30

// logRangeRatio is the ratio of largest to smallest value above which an axis is logarithmic by default.
const logRangeRatio = 20

type scale int

const (
	autoScale scale = iota
	linearScale
	logScale
)

// axisSettings are an axis' data range and options, from which it is fitted.
type axisSettings struct {
	low, high   float64
	hasRange    bool
	includeZero bool
	scale       scale
	limits      []float64   // nil, or the user's minimum and maximum
	ticker      plot.Ticker // nil is automatic
}

func (s *axisSettings) setRange(values []float64) {
	s.low, s.high = slices.Min(values), slices.Max(values)
	s.hasRange = true
}

func (s *axisSettings) isLog() bool {
	hasPositiveLimits := s.limits == nil || s.limits[0] > 0
	return s.scale == logScale ||
		s.scale == autoScale && s.low > minMagnitude && s.high > logRangeRatio*s.low && hasPositiveLimits
}

func (s *axisSettings) apply(axis *plot.Axis) error {
	if s.hasRange {
		axis.Min, axis.Max = s.fitRange()
	}
	if s.limits != nil {
		axis.Min, axis.Max = s.limits[0], s.limits[1]
	}
	if s.isLog() && (!(axis.Min > 0) || s.hasRange && s.limits == nil && s.low <= 0) {
		return fmt.Errorf("a log axis needs positive values, and the least is %g", min(s.low, axis.Min))
	}
	if !s.hasRange && s.scale == autoScale { // a gonum plot keeps its own scale and ticks
		return nil
	}
	axis.Scale = plot.LinearScale{}
	axis.Tick.Marker = plot.TickerFunc(chooseLinearTicks)
	if s.isLog() {
		axis.Scale = plot.LogScale{}
		axis.Tick.Marker = plot.TickerFunc(chooseLogTicks)
	}
	if s.ticker != nil {
		axis.Tick.Marker = s.ticker
	}
	return nil
}

// fitRange pads the data range by 4%, and gives a single value a range around it.
func (s *axisSettings) fitRange() (low, high float64) {
	if s.isLog() && s.low > 0 {
		padding := math.Pow(max(s.high/s.low, 1.5), 0.04)
		return s.low / padding, s.high * padding
	}
	low, high = s.low, s.high
	if s.includeZero {
		low, high = min(low, 0), max(high, 0)
	}
	padding := (high - low) / 25
	if !(high-low > 1e-9*math.Abs(high)+minMagnitude) {
		padding = math.Abs(low) / 10
		if padding < minMagnitude {
			padding = 1
		}
	}
	if s.includeZero && low == 0 {
		return 0, high + padding
	}
	return low - padding, high + padding
}

// fitAxes applies the settings, after a chart's series are arranged for them.
func (f *Figure) fitAxes() *Figure {
	if f.err == nil && f.xy != nil {
		f.err = f.xy.arrange(f)
	}
	if f.err == nil {
		f.err = errors.Join(f.x.apply(&f.Plot.X), f.y.apply(&f.Plot.Y))
	}
	return f
}

// XLimits sets the range of the horizontal axis. Marks outside it are clipped.
func (f *Figure) XLimits(low, high float64) *Figure { return f.setLimits(&f.x, low, high) }

// YLimits sets the range of the vertical axis. Marks outside it are clipped.
func (f *Figure) YLimits(low, high float64) *Figure { return f.setLimits(&f.y, low, high) }

// LogX makes the horizontal axis logarithmic.
func (f *Figure) LogX() *Figure { return f.setScale(&f.x, logScale) }

// LogY makes the vertical axis logarithmic.
func (f *Figure) LogY() *Figure { return f.setScale(&f.y, logScale) }

// LinearX makes the horizontal axis linear.
func (f *Figure) LinearX() *Figure { return f.setScale(&f.x, linearScale) }

// LinearY makes the vertical axis linear.
func (f *Figure) LinearY() *Figure { return f.setScale(&f.y, linearScale) }

func (f *Figure) setLimits(s *axisSettings, low, high float64) *Figure {
	if !(-maxMagnitude < low && low < high && high < maxMagnitude) {
		return f.fail(fmt.Errorf("the axis limits are %g and %g; expected finite values in increasing order", low, high))
	}
	s.limits = []float64{low, high}
	return f.setScale(s, s.scale)
}

func (f *Figure) setScale(s *axisSettings, newScale scale) *Figure {
	if f.rows != nil && !s.hasRange {
		return f.fail(errors.New("that axis of this chart has categories, so it has no limits or scale"))
	}
	s.scale = newScale
	return f.fitAxes()
}

// chooseStep returns the least of 1, 2 or 5 times a power of ten that divides span into at most maxCount parts.
func chooseStep(span, maxCount float64) float64 {
	decade := math.Pow(10, math.Floor(math.Log10(span/maxCount)))
	for _, mantissa := range []float64{1, 2, 5} {
		if span/(mantissa*decade) <= maxCount {
			return mantissa * decade
		}
	}
	return 10 * decade
}

func chooseLinearTicks(low, high float64) (ticks []plot.Tick) {
	const maxTicks = 7
	step := chooseStep(high-low, maxTicks)
	for i := range maxTicks + 1 {
		if value := (math.Ceil(low/step-1e-9)+float64(i))*step + 0; value <= high+1e-9*step {
			ticks = append(ticks, plot.Tick{Value: min(max(value, low), high), Label: strconv.FormatFloat(value, 'g', 7, 64)})
		}
	}
	return ticks
}

func chooseLogTicks(low, high float64) (ticks []plot.Tick) {
	decades := math.Log10(high / low)
	mantissas := []float64{1, 2, 5}
	if decades < 0.8 {
		return chooseLinearTicks(low, high)
	} else if decades > 3.2 {
		mantissas = mantissas[:1]
	}
	for decade := math.Floor(math.Log10(low)); decade <= math.Log10(high); decade += math.Ceil(decades / 8) {
		for _, mantissa := range mantissas {
			if value := mantissa * math.Pow(10, decade); value >= low && value <= high {
				ticks = append(ticks, plot.Tick{Value: value, Label: formatNumber(value)})
			}
		}
	}
	return ticks
}

// thinTicks keeps every nth tick, for the least n at which the labels do not overlap on an axis of
// that length. It keeps the tick at 0, or else at 1 or another power of ten.
func thinTicks(axis *plot.Axis, length vg.Length, extent func(label string) vg.Length) {
	ticks := slices.DeleteFunc(slices.Clone(axis.Tick.Marker.Ticks(axis.Min, axis.Max)), func(tick plot.Tick) bool {
		return tick.Value < axis.Min || tick.Value > axis.Max || tick.IsMinor()
	})
	anchor := slices.IndexFunc(ticks, func(tick plot.Tick) bool { return tick.Value == 0 || tick.Value == 1 })
	if anchor < 0 {
		anchor = slices.IndexFunc(ticks, func(tick plot.Tick) bool { return math.Mod(math.Log10(tick.Value), 1) == 0 })
	}
	kept := ticks
	for stride := 1; stride <= len(ticks); stride++ {
		kept = nil
		overlaps := false
		for i := max(anchor, 0) % stride; i < len(ticks); i += stride {
			if len(kept) > 0 {
				previous := ticks[i-stride]
				distance := vg.Length(math.Abs(axis.Norm(ticks[i].Value)-axis.Norm(previous.Value))) * length
				overlaps = overlaps || distance < (extent(ticks[i].Label)+extent(previous.Label))/2+3
			}
			kept = append(kept, ticks[i])
		}
		if !overlaps {
			break
		}
	}
	axis.Tick.Marker = plot.ConstantTicks(kept)
}

// fitAxisLabel wraps a label that is longer than its axis.
func fitAxisLabel(axis *plot.Axis, face typeface, length vg.Length) {
	axis.Label.Text = strings.Join(face.wrap(axis.Label.Text, length), "\n")
}

func rotateTickLabels(axis *plot.Axis) {
	axis.Tick.Label.Rotation = math.Pi / 2
	axis.Tick.Label.XAlign, axis.Tick.Label.YAlign = draw.XRight, draw.YCenter
}
