// Package suggest finds the word that a user most likely meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longest is the longest word worth comparing; the cost is quadratic.
const longest = 256

// Hint returns ` (did you mean "x"?)` for the known word closest to word, or
// "" when none is close. Ties go to the word that sorts first.
func Hint(word string, known []string) string {
	if len(word) > longest {
		return ""
	}
	best, least := "", max(2, len(word)/3)+1
	for _, k := range known {
		d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(k))
		if d < len(k) && (d < least || d == least && k < best) {
			best, least = k, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}
