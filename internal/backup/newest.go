package backup

import (
	"os"
	"time"
)

// Newest returns when the latest scheduled backup in a folder was taken, or the zero time.
func Newest(dir string) (newest time.Time) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be read has none
	for _, entry := range entries {
		if at, err := time.Parse(scheduledName, entry.Name()); err == nil && at.After(newest) {
			newest = at
		}
	}
	return newest
}
