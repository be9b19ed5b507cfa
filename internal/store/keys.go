package store

import (
	"context"
	"slices"
	"time"

	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/wire"
)

// keysAtOnce is how many keys one statement reads or removes.
const keysAtOnce = 1000

func writeKeys(b *sqldb.Batch, keys []run.Key) error {
	var values, unchecked []any
	for _, k := range keys {
		record, err := wire.EncodeKey(k)
		if err != nil {
			return err
		}
		into := &values
		if k.Unchecked {
			into = &unchecked
		}
		*into = append(*into, []byte(k.Name), wire.Micros(k.ExpiresAt), record)
	}
	b.Insert(keysTable, unchecked)
	b.Upsert(keysTable, values)
	return nil
}

// Keys returns those of the named keys that are stored, expired or not.
func (s *Store) Keys(ctx context.Context, names []run.KeyName) (map[run.KeyName]run.Key, error) {
	found := map[run.KeyName]run.Key{}
	for chunk := range slices.Chunk(names, keysAtOnce) {
		err := s.db.Query(ctx, func(row sqldb.Row) (err error) {
			var name run.KeyName
			var expiresAt int64
			var record sqldb.Borrowed
			if err = row.Scan(&name, &expiresAt, &record); err == nil {
				found[name], err = wire.DecodeKey(name, expiresAt, record)
			}
			return err
		}, "SELECT name, expires_at, record FROM submit_keys WHERE name IN "+sqldb.List(len(chunk)),
			wire.Map(chunk, func(name run.KeyName) any { return []byte(name) })...)
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// ExpireKeys removes the keys that expired before now, a few at a time so that
// the leader's commits get in between.
func (s *Store) ExpireKeys(ctx context.Context, now time.Time) error {
	for {
		var through int64
		err := s.db.QueryRow(ctx, `SELECT COALESCE(MAX(expires_at), 0) FROM
			(SELECT expires_at FROM submit_keys WHERE expires_at < ? ORDER BY expires_at LIMIT ?) AS oldest`, wire.Micros(now), int64(keysAtOnce)).Scan(&through)
		if err != nil || through == 0 {
			return err
		}
		var b sqldb.Batch
		b.Exec("DELETE FROM submit_keys WHERE expires_at <= ?", through)
		if err := s.db.Commit(ctx, &b); err != nil {
			return err
		}
	}
}
