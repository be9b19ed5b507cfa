package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/wire"
)

func writeHistory(b *sqldb.Batch, runs []*run.Run) error {
	finished := slices.DeleteFunc(slices.Clone(runs), func(r *run.Run) bool { return !r.State.Final() })
	// In id order the rows and their index entries land side by side.
	slices.SortFunc(finished, func(a, b *run.Run) int { return cmp.Compare(a.ID, b.ID) })
	values := make([]any, 0, len(finished)*len(historyTable.Columns))
	for _, r := range finished {
		record, err := wire.AppendRun(nil, r)
		if err != nil {
			return err
		}
		values = append(values, int64(r.ID), r.Job.Namespace, r.Job.Name, int64(r.State), record)
	}
	b.Insert(historyTable, values)
	return nil
}

// Finished returns those of the given runs that are in a namespace's history, newest first.
func (s *Store) Finished(ctx context.Context, namespace string, ids ...run.ID) ([]*run.Run, error) {
	var found []*run.Run
	for chunk := range slices.Chunk(ids, limit.Page) {
		if err := s.readFinished(ctx, chunk, func(r *run.Run, _ []byte) error {
			if r.Job.Namespace == namespace {
				found = append(found, r)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (s *Store) readFinished(ctx context.Context, ids []run.ID, each func(r *run.Run, stored []byte) error) error {
	return s.db.Query(ctx, func(row sqldb.Row) error {
		var stored sqldb.Borrowed
		if err := row.Scan(&stored); err != nil {
			return err
		}
		r, err := wire.DecodeRun(stored)
		if err != nil {
			return err
		}
		return each(r, stored)
	}, "SELECT record FROM history WHERE id IN "+sqldb.List(len(ids))+" ORDER BY id DESC",
		wire.Map(ids, func(id run.ID) any { return int64(id) })...)
}

// History returns a page of finished runs, newest first, and whether more may
// follow. A page of large runs is cut short.
func (s *Store) History(ctx context.Context, f run.Filter) (page []*run.Run, more bool, err error) {
	ids, err := s.historyIDs(ctx, f)
	if err != nil || len(ids) == 0 {
		return nil, false, err
	}
	var size pageSize
	err = s.readFinished(ctx, ids, func(r *run.Run, stored []byte) error {
		page = append(page, r)
		return size.add(stored)
	})
	return page, len(ids) == f.Limit || errors.Is(err, errPageFull), unlessFull(err)
}

func (s *Store) historyIDs(ctx context.Context, f run.Filter) (ids []run.ID, err error) {
	query, args := s.historyQuery(f)
	if query == "" {
		return nil, nil
	}
	err = s.db.Query(ctx, func(row sqldb.Row) error {
		ids = append(ids, 0)
		return row.Scan(&ids[len(ids)-1])
	}, query, args...)
	return ids, err
}

// historyQuery takes the newest ids of each state from an index, and merges
// them. It is empty if the filter has no final state.
func (s *Store) historyQuery(f run.Filter) (query string, args []any) {
	index, scope := historyByState, []any{f.Namespace}
	if f.Job != "" {
		index, scope = historyByJob, []any{f.Job, f.Namespace}
	}
	var ranges []string
	for _, state := range run.FinalStates {
		if len(f.States) == 0 || slices.Contains(f.States, state) {
			ranges = append(ranges, fmt.Sprintf("SELECT id FROM (%s) AS %s_runs", s.db.Descend(index, f.Limit), state))
			args = append(append(args, scope...), int64(state), int64(cmp.Or(f.Before, math.MaxInt64)))
		}
	}
	if len(ranges) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%s ORDER BY id DESC LIMIT %d", strings.Join(ranges, " UNION ALL "), f.Limit), args
}

// Forget removes a run from history.
func (s *Store) Forget(ctx context.Context, id run.ID) error {
	var b sqldb.Batch
	b.Delete(historyTable, []any{int64(id)})
	return s.db.Commit(ctx, &b)
}

var errPageFull = errors.New("the page is full")

// pageSize ends a query once it has read limit.PageBytes.
type pageSize int

func (p *pageSize) add(read []byte) error {
	if *p += pageSize(len(read)); *p >= limit.PageBytes {
		return errPageFull
	}
	return nil
}

func unlessFull(err error) error {
	if errors.Is(err, errPageFull) {
		return nil
	}
	return err
}
