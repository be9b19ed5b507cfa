package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/wire"
)

func writeNamespaces(b *sqldb.Batch, namespaces []run.Namespace) error {
	for _, n := range namespaces {
		record, err := wire.EncodeNamespace(n)
		if err != nil {
			return err
		}
		b.Upsert(namespacesTable, []any{n.Name, record})
	}
	return nil
}

func (s *Store) loadNamespaces(ctx context.Context, _ *Fence, into *run.Snapshot) error {
	return s.readRecords(ctx, namespacesTable, func(name string, record []byte) error {
		n, err := wire.DecodeNamespace(name, record)
		into.Namespaces = append(into.Namespaces, n)
		return err
	})
}

func writeRates(b *sqldb.Batch, rates []run.Rate) error {
	var gone, kept []any
	for _, r := range rates {
		name := fmt.Appendf(nil, "%s/%d/%s", r.Key.Namespace, r.Key.Per, r.Key.Key)
		if len(r.Starts) == 0 {
			gone = append(gone, name)
			continue
		}
		record, err := wire.EncodeStarts(r.Starts)
		if err != nil {
			return err
		}
		kept = append(kept, name, record)
	}
	b.Delete(ratesTable, gone)
	b.Upsert(ratesTable, kept)
	return nil
}

func (s *Store) loadRates(ctx context.Context, _ *Fence, into *run.Snapshot) error {
	return s.readRecords(ctx, ratesTable, func(name string, record []byte) error {
		namespace, rest, _ := strings.Cut(name, "/")
		window, key, _ := strings.Cut(rest, "/")
		per, err := strconv.ParseInt(window, 10, 64)
		if err != nil {
			return err
		}
		starts, err := wire.DecodeStarts(record)
		into.Rates = append(into.Rates, run.Rate{Key: run.LimitKey{Namespace: namespace, Key: key, Per: time.Duration(per)}, Starts: starts})
		return err
	})
}
