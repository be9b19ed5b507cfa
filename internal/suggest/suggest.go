// Package suggest finds the word that a user most likely meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Past these sizes a hint would cost more time than it is worth.
const (
	longest = 256
	// MostKnown is the number of known words beyond which there is no hint.
	MostKnown = 5000
)

// Hint returns ` (did you mean "x"?)` for the known word closest to word, or
// "" when none is close. Ties go to the word that sorts first.
func Hint(word string, known []string) string {
	if len(word) > longest || len(known) > MostKnown {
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
