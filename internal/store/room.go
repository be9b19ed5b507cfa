package store

import (
	"github.com/dustin/go-humanize"

	"github.com/gridjob/gridjob/internal/refusal"
)

// As a disk fills, logs are refused first and then new runs, so that the room
// which is left goes to the results of work that was already accepted. Only
// SQLite's disk can be seen from here.

// RoomForLogs returns a refusal if the disk is too full to take logs.
func (s *Store) RoomForLogs() error { return s.room("logs", 256<<20, 4) }

// RoomForRuns returns a refusal if the disk is too full to take new runs.
func (s *Store) RoomForRuns() error { return s.room("new runs", 128<<20, 8) }

// room keeps a reserve of some bytes, or on a small disk one share of it.
func (s *Store) room(what string, reserve, shares int64) error {
	free, total, known := s.db.Room()
	if reserve = min(reserve, total/shares); !known || free >= reserve {
		return nil
	}
	return refusal.Exhausted.Errorf("the server's disk has under %s free, so %s are refused until there is room", humanize.IBytes(uint64(reserve)), what)
}
