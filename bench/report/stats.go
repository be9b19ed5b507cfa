package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Percentile returns the least of some values that p percent of them do not exceed.
func Percentile[T cmp.Ordered](values []T, p int) T {
	rank := (len(values)*p + 99) / 100
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

// Median returns the middle of some values, or the mean of the middle two.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread writes the median of some values, and their range if there are several.
func spread(values []float64) string {
	if len(values) == 1 {
		return number(values[0])
	}
	return number(Median(values)) + " (" + number(slices.Min(values)) + " to " + number(slices.Max(values)) + ")"
}

// number writes three significant digits.
func number(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64) // it reads all that was written
	if math.IsInf(rounded, 0) || math.IsNaN(rounded) {
		return "undefined"
	}
	return humanize.Commaf(rounded)
}
