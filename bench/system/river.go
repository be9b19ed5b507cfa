package system

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // the driver that GridJob has

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/internal/testbed"
)

const riverModule = "github.com/riverqueue/river"

// queueModes are those of a library with no server and no REST API.
var queueModes = []Mode{Bulk, Single, Latency, Chain, Process}

// RiverPostgres is River on PostgreSQL.
var RiverPostgres = &System{
	Name: "river-postgres", Peer: true, Modes: queueModes, Most: map[Mode]int{Single: 10_000},
	Serve: func(ctx context.Context, s *Stage) error {
		s.noteModule("River", riverModule)
		return servePostgres(ctx, s)
	},
	Connect: func(ctx context.Context, site *Site) (Client, error) {
		pool, err := pgxpool.New(ctx, site.Address+"&pool_max_conns=16")
		if err != nil {
			return nil, err
		}
		return connectRiver(ctx, site, riverpgxv5.New(pool), stdlib.OpenDBFromPool(pool))
	},
}

// RiverSQLite is River on SQLite.
var RiverSQLite = &System{
	Name: "river-sqlite", Peer: true, Modes: queueModes, Most: map[Mode]int{Bulk: 10_000, Single: 3_000},
	Serve: func(_ context.Context, s *Stage) error {
		s.noteModule("River", riverModule)
		s.Address = "file:" + filepath.Join(s.Dir, "river.db") + "?" + url.Values{"_pragma": sqlitePragmas}.Encode()
		return nil
	},
	Connect: func(ctx context.Context, site *Site) (Client, error) {
		db, err := sql.Open("sqlite", site.Address)
		if err != nil {
			return nil, err
		}
		db.SetMaxOpenConns(1) // as River's driver advises
		var durable bool
		err = db.QueryRowContext(ctx, "SELECT journal_mode = 'wal' AND synchronous = 2 FROM pragma_journal_mode, pragma_synchronous").Scan(&durable)
		if !durable {
			return nil, cmp.Or(err, fmt.Errorf("SQLite did not take %v", sqlitePragmas))
		}
		return connectRiver(ctx, site, riversqlite.New(db), db)
	},
}

type riverArgs struct{ load.Job }

func (riverArgs) Kind() string { return "job" }

type riverQueue[Tx any] struct {
	load.Driver
	client *river.Client[Tx]
	db     *sql.DB
	// completions yields once for each stored result.
	completions <-chan struct{}
	completed   int
}

func connectRiver[Tx any](ctx context.Context, site *Site, driver riverdriver.Driver[Tx], db *sql.DB) (Client, error) {
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: log})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	q := &riverQueue[Tx]{db: db}
	q.Queue = q
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[riverArgs]) error { return q.Handle(ctx, job.Args.Job) }))
	q.client, err = river.NewClient(driver, &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: site.Slots}},
		FetchCooldown: riverCooldown(site.Mode), FetchPollInterval: 20 * time.Millisecond, Logger: log,
	})
	if err != nil {
		return nil, err
	}
	// River drops the events that do not fit.
	events, _ := q.client.SubscribeConfig(&river.SubscribeConfig{Kinds: []river.EventKind{river.EventKindJobCompleted}, ChanSize: site.Jobs})
	completions := make(chan struct{}, site.Jobs)
	go func() {
		// The events are let go as they come, or their jobs would fill the heap.
		for range events {
			completions <- struct{}{}
		}
	}()
	q.completions = completions
	return &q.Driver, q.client.Start(ctx)
}

// riverCooldown is the least time between fetches. A longer one gathers single jobs into batches.
func riverCooldown(m Mode) time.Duration {
	switch m {
	case Bulk:
		return 2 * time.Millisecond
	case Single:
		return 20 * time.Millisecond
	default:
		return river.FetchCooldownMin
	}
}

func (q *riverQueue[Tx]) Store(ctx context.Context, _ load.Load, jobs []load.Job) error {
	if len(jobs) == 1 {
		_, err := q.client.Insert(ctx, riverArgs{jobs[0]}, nil)
		return err
	}
	params := make([]river.InsertManyParams, len(jobs))
	for i, job := range jobs {
		params[i].Args = riverArgs{job}
	}
	_, err := q.client.InsertManyFast(ctx, params)
	return err
}

// Settle counts River's completion events, which follow its batched commits.
func (q *riverQueue[Tx]) Settle(ctx context.Context, total int) error {
	ctx, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	for ; q.completed < total; q.completed++ {
		select {
		case <-q.completions:
		case <-ctx.Done():
			return fmt.Errorf("%d of %d jobs completed: %w", q.completed, total, ctx.Err())
		}
	}
	return nil
}

func (q *riverQueue[Tx]) Audit(ctx context.Context, total int) error {
	var all, clean int
	err := q.db.QueryRowContext(ctx, "SELECT count(*), count(*) FILTER (WHERE state = 'completed' AND attempt = 1) FROM river_job").Scan(&all, &clean)
	return cmp.Or(err, tally(total, all, clean))
}
