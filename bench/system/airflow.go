package system

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/internal/testbed"
	"github.com/gridjob/gridjob/internal/testdb"
)

// Airflow is Airflow's LocalExecutor on PostgreSQL. A job is a run of a DAG with
// one task, and a chain is one run.
var Airflow = &System{
	Name: "airflow", Peer: true, Modes: []Mode{Bulk, Single, Latency, Chain, Process, Start},
	Most: map[Mode]int{Bulk: 60, Single: 60, Latency: 6, Chain: 20, Process: 60},
	Needs: []func() error{onPath("airflow",
		"micromamba create -p DIR -c conda-forge python=3.13 apache-airflow=3.1 'sqlalchemy<2.1' psycopg2 asyncpg")},
	Serve: serveAirflow, Connect: connectAirflow,
}

//go:embed airflow_dags.py
var airflowDAGs []byte

// airflowStarts is a named pipe in Site.Dir, on which tasks report their starts.
const airflowStarts = "starts"

// airflowSlots is the most processes that the executor gets, and the most calls at once in a batch.
const airflowSlots = 8

func serveAirflow(ctx context.Context, s *Stage) error {
	address, port, err := s.reservePort()
	if err != nil {
		return err
	}
	s.Address = "http://" + address
	env, err := prepareAirflow(ctx, s)
	if err != nil {
		return err
	}
	launched := time.Now()
	// Without --skip-serve-logs the scheduler would listen on every interface.
	for _, args := range [][]string{{"api-server", "--host", "127.0.0.1", "--port", port}, {"scheduler", "--skip-serve-logs"}} {
		p, err := s.Bed.Start(testbed.Options{Program: "airflow", Args: args, Env: env})
		if err != nil {
			return err
		}
		s.Servers = append(s.Servers, p.PID())
	}
	api := newRESTClient(s.Address, "")
	err = testbed.Await(ctx, "Airflow to start", func() (bool, error) {
		var health struct{ Scheduler struct{ Status string } }
		return api.call(ctx, http.MethodGet, "/api/v2/monitor/health", nil, &health) == nil && health.Scheduler.Status == "healthy", nil
	})
	s.ReadyIn = time.Since(launched)
	var about struct {
		Version string
		Token   string `json:"access_token"`
	}
	err = cmp.Or(err, api.call(ctx, http.MethodGet, "/auth/token", nil, &about), api.call(ctx, http.MethodGet, "/api/v2/version", nil, &about))
	s.Token, s.Versions["Airflow"] = about.Token, about.Version
	return err
}

// prepareAirflow makes the tables and stores the DAGs, so that no DAG processor
// has to run. It returns the environment of Airflow's processes.
func prepareAirflow(ctx context.Context, s *Stage) ([]string, error) {
	_, url, err := s.startDatabase(ctx, testdb.PostgreSQL)
	if err != nil {
		return nil, err
	}
	url, _, _ = strings.Cut(url, "?") // asyncpg has no sslmode
	dags, starts := filepath.Join(s.Dir, "dags"), filepath.Join(s.Dir, airflowStarts)
	if err := errors.Join(os.Mkdir(dags, 0o700), os.WriteFile(filepath.Join(dags, "bench.py"), airflowDAGs, 0o600), syscall.Mkfifo(starts, 0o600)); err != nil {
		return nil, err
	}
	steps := 1
	if s.Mode == Chain {
		steps = s.Jobs
	}
	env := []string{
		"BENCH_STARTS=" + starts, "BENCH_PROGRAM=" + load.Program, "BENCH_STEPS=" + strconv.Itoa(steps),
		"AIRFLOW_HOME=" + s.Dir,
		"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=postgresql+psycopg2" + strings.TrimPrefix(url, string(testdb.PostgreSQL)),
		"AIRFLOW__API__BASE_URL=" + s.Address,
		"AIRFLOW__API_AUTH__JWT_SECRET=" + rand.Text() + rand.Text() + rand.Text(),
		"AIRFLOW__CORE__EXECUTION_API_SERVER_URL=" + s.Address + "/execution/",
		"AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS=True",
		"AIRFLOW__CORE__EXECUTOR=LocalExecutor",
		"AIRFLOW__CORE__PARALLELISM=" + strconv.Itoa(airflowSlots),
		"AIRFLOW__CORE__LOAD_EXAMPLES=False",
		"AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION=False",
		"AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME=0.05",
	}
	for _, args := range [][]string{{"db", "migrate"}, {"dags", "reserialize"}} {
		if _, err := s.Run(ctx, testbed.Options{Program: "airflow", Args: args, Env: env}); err != nil {
			return nil, err
		}
	}
	return env, nil
}

type airflowQueue struct {
	load.Driver
	api  *restClient
	runs atomic.Int64
}

func connectAirflow(_ context.Context, site *Site) (Client, error) {
	// Being open for writing too, the pipe does not end between tasks.
	starts, err := os.OpenFile(filepath.Join(site.Dir, airflowStarts), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	q := &airflowQueue{api: newRESTClient(site.Address, site.Token)}
	q.Queue = q
	go func() {
		for lines := bufio.NewReader(starts); ; {
			var n int
			var at int64
			if _, err := fmt.Fscanln(lines, &n, &at); err != nil {
				q.Fail(fmt.Errorf("reading the starts of Airflow's tasks: %w", err))
				return
			}
			q.Note(n, time.Unix(0, at))
		}
	}()
	return &q.Driver, nil
}

func (q *airflowQueue) Store(ctx context.Context, of load.Load, jobs []load.Job) error {
	q.runs.Add(int64(len(jobs)))
	return load.Spread(ctx, len(jobs), airflowSlots, func(i int) error {
		run := map[string]any{"dag_run_id": strconv.Itoa(jobs[i].N), "logical_date": nil, "conf": jobs[i]}
		return q.api.call(ctx, http.MethodPost, "/api/v2/dags/"+string(of.Work)+"/dagRuns", run, nil)
	})
}

func (q *airflowQueue) count(ctx context.Context, filter string) (int, error) {
	var page struct {
		Total int `json:"total_entries"`
	}
	err := q.api.call(ctx, http.MethodGet, "/api/v2/dags/~/dagRuns?limit=1&"+filter, nil, &page)
	return page.Total, err
}

func (q *airflowQueue) Settle(ctx context.Context, _ int) error {
	return testbed.Await(ctx, "Airflow to store its results", func() (bool, error) {
		unfinished, err := q.count(ctx, "state=queued&state=running")
		return unfinished == 0, err
	})
}

func (q *airflowQueue) Audit(ctx context.Context, _ int) error {
	all, allErr := q.count(ctx, "")
	succeeded, err := q.count(ctx, "state=success")
	return cmp.Or(allErr, err, tally(int(q.runs.Load()), all, succeeded))
}
