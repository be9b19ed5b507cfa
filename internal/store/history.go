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
	var listed, children []any
	for _, r := range finished {
		record, err := wire.EncodeRun(r)
		if err != nil {
			return err
		}
		if r.Listed() {
			listed = append(listed, int64(r.ID), r.Job.Namespace, r.Job.Name, int64(r.State), record)
		}
		if flow := r.Flowing(); flow.OfJob || !r.Listed() {
			children = append(children, int64(r.ID), int64(flow.Parent), flow.Name, int64(r.State), record)
		}
	}
	b.Insert(historyTable, listed)
	b.Insert(childrenTable, children)
	return nil
}

// readRuns calls each for the runs that a query selects the records of.
func (s *Store) readRuns(ctx context.Context, each func(r *run.Run, stored []byte) error, query string, args ...any) error {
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
	}, query, args...)
}

func idValues(ids []run.ID) []any { return wire.Map(ids, func(id run.ID) any { return int64(id) }) }

// eachOf runs a query that ends in IN, for a few of the ids at a time.
func (s *Store) eachOf(ctx context.Context, query string, ids []run.ID, each func(*run.Run)) error {
	for chunk := range slices.Chunk(ids, limit.Page) {
		err := s.readRuns(ctx, func(r *run.Run, _ []byte) error {
			each(r)
			return nil
		}, query+" "+sqldb.List(len(chunk)), idValues(chunk)...)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) collect(ctx context.Context, query string, ids []run.ID) (found []*run.Run, err error) {
	err = s.eachOf(ctx, query, ids, func(r *run.Run) { found = append(found, r) })
	return found, err
}

const selectChildren = "SELECT record FROM children WHERE parent IN"

// Finished returns those of the given runs that have finished and are in a namespace.
func (s *Store) Finished(ctx context.Context, namespace string, ids ...run.ID) ([]*run.Run, error) {
	found, err := s.collect(ctx, "SELECT record FROM history WHERE id IN", ids)
	if err == nil && len(found) < len(ids) {
		var parts []*run.Run
		parts, err = s.collect(ctx, "SELECT record FROM children WHERE id IN", ids)
		found = append(found, slices.DeleteFunc(parts, (*run.Run).Listed)...)
	}
	return slices.DeleteFunc(found, func(r *run.Run) bool { return r.Job.Namespace != namespace }), err
}

// Children returns all the finished children of some runs.
func (s *Store) Children(ctx context.Context, parents ...run.ID) ([]*run.Run, error) {
	return s.collect(ctx, selectChildren, parents)
}

// Child returns a run's latest finished child of a name, or nil.
func (s *Store) Child(ctx context.Context, parent run.ID, name string) (child *run.Run, err error) {
	err = s.readRuns(ctx, func(r *run.Run, _ []byte) error {
		child = r
		return nil
	}, "SELECT record FROM children WHERE parent = ? AND name = ? ORDER BY id DESC LIMIT 1", int64(parent), name)
	return child, err
}

// History returns a page of finished runs, newest first, and whether more may
// follow. A page of large runs is cut short.
func (s *Store) History(ctx context.Context, f run.Filter) (page []*run.Run, more bool, err error) {
	ids, err := s.historyIDs(ctx, f)
	if err != nil || len(ids) == 0 {
		return nil, false, err
	}
	index := indexFor(f)
	var size pageSize
	err = s.readRuns(ctx, func(r *run.Run, stored []byte) error {
		page = append(page, r)
		return size.add(stored)
	}, "SELECT record FROM "+index.Table+" WHERE id IN "+sqldb.List(len(ids))+" ORDER BY id DESC", idValues(ids)...)
	return page, len(page) > 0 && (len(ids) == f.Limit || errors.Is(err, errPageFull)), unlessFull(err)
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

// indexFor returns the index that serves a filter.
func indexFor(f run.Filter) *sqldb.Index {
	switch {
	case f.Parent != 0:
		return childrenByState
	case f.Job != "":
		return historyByJob
	default:
		return historyByState
	}
}

// historyQuery takes the newest ids of each state from an index, and merges
// them. It is empty if the filter has no final state.
func (s *Store) historyQuery(f run.Filter) (query string, args []any) {
	index := indexFor(f)
	values := map[string]any{"parent": int64(f.Parent), "namespace": f.Namespace, "job": f.Job, "id": int64(cmp.Or(f.Before, math.MaxInt64))}
	var ranges []string
	for _, state := range run.FinalStates {
		if len(f.States) == 0 || slices.Contains(f.States, state) {
			ranges = append(ranges, fmt.Sprintf("SELECT id FROM (%s) AS %s_runs", s.db.Descend(index, f.Limit), state))
			values["state"] = int64(state)
			args = append(args, wire.Map(index.Columns, func(column string) any { return values[column] })...)
		}
	}
	if len(ranges) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%s ORDER BY id DESC LIMIT %d", strings.Join(ranges, " UNION ALL "), f.Limit), args
}

// Forget removes finished runs.
func (s *Store) Forget(ctx context.Context, ids ...run.ID) error {
	var b sqldb.Batch
	b.Delete(historyTable, idValues(ids))
	b.Delete(childrenTable, idValues(ids))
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
