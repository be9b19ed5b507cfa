package sqldb

import (
	"context"
	"sync"
	"time"
)

const (
	// A table that churns is vacuumed each time this much has been written to it,
	// with vacuumRowBytes counted for what a row costs beyond its values.
	vacuumBytes    = 32 << 20
	vacuumRowBytes = 256
	vacuumLimit    = time.Minute
)

// vacuum keeps the tables that churn small. Autovacuum visits a table once a
// minute at best, by when a busy one has grown by a gigabyte.
type vacuum struct {
	db      *DB
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	written map[string]int
	busy    bool
}

func newVacuum(db *DB) *vacuum {
	v := &vacuum{db: db, written: map[string]int{}}
	v.ctx, v.cancel = context.WithCancel(context.Background())
	return v
}

// count notes a committed batch, and starts a vacuum if one is due.
func (v *vacuum) count(b *Batch) {
	for _, s := range b.steps {
		if s.bulk != 0 && s.table.Churn {
			v.add(s.table.Name, Size(s.args)+vacuumRowBytes*s.rows())
		}
	}
}

func (v *vacuum) add(table string, size int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.written[table] += size; v.written[table] < vacuumBytes || v.busy || v.ctx.Err() != nil {
		return
	}
	v.written[table], v.busy = 0, true
	v.running.Go(func() {
		ctx, cancel := context.WithTimeout(v.ctx, vacuumLimit)
		defer cancel()
		// Truncating would lock writers out. After a failure, autovacuum is still there.
		_, _ = v.db.pool.ExecContext(ctx, "VACUUM (SKIP_LOCKED, TRUNCATE false) "+table)
		v.mu.Lock()
		defer v.mu.Unlock()
		v.busy = false
	})
}

func (v *vacuum) stop() {
	v.mu.Lock()
	v.cancel()
	v.mu.Unlock()
	v.running.Wait()
}
