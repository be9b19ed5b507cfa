package suggest

import "testing"

func TestHint(t *testing.T) {
	known := []string{"schedule", "retry", "run", "tag_filter"}
	for word, want := range map[string]string{
		"shedule":   ` (did you mean "schedule"?)`,
		"tagFilter": ` (did you mean "tag_filter"?)`,
		"RETRY":     ` (did you mean "retry"?)`,
		"x":         "",
		"workflow":  "",
	} {
		if got := Hint(word, known); got != want {
			t.Errorf("Hint(%q) = %q, want %q", word, got, want)
		}
	}
}
