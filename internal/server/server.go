// Package server wires the parts of a server together, and owns their lifetime.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/api"
	"github.com/gridjob/gridjob/internal/app/fleet"
	"github.com/gridjob/gridjob/internal/app/jobs"
	"github.com/gridjob/gridjob/internal/app/runs"
	"github.com/gridjob/gridjob/internal/auth"
	"github.com/gridjob/gridjob/internal/dial"
	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/hub"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/jobfile"
	"github.com/gridjob/gridjob/internal/leader"
	"github.com/gridjob/gridjob/internal/logs"
	"github.com/gridjob/gridjob/internal/refusal"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/store"
	"github.com/gridjob/gridjob/internal/wire"
	"github.com/gridjob/gridjob/internal/worker"
)

// folderOwner owns the jobs that come from Config.Jobs.
const folderOwner = "jobs-folder"

// Server is a running server.
type Server struct {
	URL   string
	Token string
	// TokenPath is empty if the token was given.
	TokenPath string
	// Jobs were applied from Config.Jobs.
	Jobs []job.Key

	cfg      Config
	listener net.Listener
	tokens   *auth.Authenticator
	store    *store.Store
	logs     *logs.Store
	leader   *leader.Leader
	session  sessionFile
	api      *api.API

	// drain and kill end the built-in worker, and then drained yields its error.
	drain, kill context.CancelFunc
	drained     chan error
	// failed yields the error that stopped the listener.
	failed chan error
	// undo is run backwards to close.
	undo []func() error
}

// Start returns a server that is ready for requests.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	cfg.fillDefaults()
	if err := cfg.check(); err != nil {
		return nil, err
	}
	plans, err := readJobs(cfg.Jobs)
	if err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, Jobs: wire.Map(plans, func(p *expr.Plan) job.Key { return p.Key() }), failed: make(chan error, 1)}
	lead := func(ctx context.Context) error { return s.lead(ctx, plans) }
	for _, step := range []func(context.Context) error{s.openData, s.listen, s.openStores, lead, s.serve, s.startWorker} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	return s, nil
}

func readJobs(folder string) ([]*expr.Plan, error) {
	if folder == "" {
		return nil, nil
	}
	files, err := jobfile.Read(folder)
	if err != nil {
		return nil, err
	}
	// An empty folder is more likely a volume that failed to mount than a wish to remove every job.
	if len(files) == 0 {
		return nil, refusal.Invalid.Errorf("%s holds no job files (*.yaml, *.yml or *.json)", folder)
	}
	return jobfile.Parse(files, job.DefaultNamespace)
}

func (s *Server) onClose(undo func() error) { s.undo = append(s.undo, undo) }

func (s *Server) close() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

func (s *Server) openData(context.Context) (err error) {
	if s.cfg.Data, err = filepath.Abs(s.cfg.Data); err != nil {
		return err
	}
	lock, err := lockData(s.cfg.Data)
	if err != nil {
		return err
	}
	s.onClose(lock.Close)
	if s.Token = s.cfg.AdminToken; s.Token == "" {
		s.TokenPath = filepath.Join(s.cfg.Data, dial.TokenFile)
		if s.Token, err = readOrMakeToken(s.TokenPath); err != nil {
			return fmt.Errorf("the admin token: %w", err)
		}
	}
	s.tokens, err = auth.New(s.Token)
	return err
}

func (s *Server) listen(ctx context.Context) (err error) {
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.cfg.Listen); err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	s.onClose(func() error {
		_ = s.listener.Close() // the HTTP server has, if it began
		return nil
	})
	host, port, _ := net.SplitHostPort(s.listener.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if s.URL = "http://" + net.JoinHostPort(host, port); s.cfg.TLSCert != "" {
		s.URL = "https://" + net.JoinHostPort(host, port)
	}
	if s.TokenPath == "" || s.cfg.Private {
		return nil
	}
	withdraw, err := dial.Announce(port, s.TokenPath)
	if err != nil {
		s.cfg.Log.Warn("clients on this machine will need GRIDJOB_TOKEN or GRIDJOB_DATA", "error", err)
		return nil
	}
	s.onClose(func() error { withdraw(); return nil })
	return nil
}

func (s *Server) openStores(ctx context.Context) error {
	open := func(name string) (*sqldb.DB, error) {
		db, err := sqldb.OpenSQLite(ctx, filepath.Join(s.cfg.Data, name))
		if err == nil {
			s.onClose(db.Close)
		}
		return db, err
	}
	db, err := open("gridjob.db")
	if err != nil {
		return err
	}
	if s.store, err = store.Open(ctx, db); err != nil {
		return err
	}
	// Logs have their own file, so that writing them never holds up a turn.
	if db, err = open("logs.db"); err != nil {
		return err
	}
	s.logs, err = logs.Open(ctx, db, s.cfg.LogLimit)
	return err
}

func (s *Server) lead(ctx context.Context, plans []*expr.Plan) error {
	session, previous, err := lockSession(s.cfg.Data)
	if err != nil {
		return err
	}
	s.session = session
	s.onClose(session.Close)
	var first []engine.Command
	if previous != "" {
		first = append(first, &engine.EndSession{Session: previous})
	}
	if plans != nil {
		first = append(first, &engine.Apply{Plans: plans, Owner: folderOwner, By: "server", Prune: true})
	}
	s.leader = leader.New(leader.Config{Store: s.store, LiveLimit: s.cfg.LiveLimit, Log: s.cfg.Log})
	return s.leader.Begin(ctx, first...)
}

// serve starts the leader's loop and the listener.
func (s *Server) serve(ctx context.Context) (err error) {
	s.api, err = api.New(api.Config{
		Auth:  s.tokens,
		Runs:  &runs.Service{Leader: s.leader, Store: s.store, Logs: s.logs},
		Jobs:  &jobs.Service{Leader: s.leader, Store: s.store},
		Fleet: &fleet.Service{Leader: s.leader, Logs: s.logs},
		Hub:   &hub.Hub{Leader: s.leader, LogLimit: s.logs.Limit(), Log: s.cfg.Log},
		Ready: func() error { return s.leader.Term().Err() },
		Log:   s.cfg.Log,
	})
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler: s.api, Protocols: new(http.Protocols), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.cfg.Log.Handler(), slog.LevelWarn),
	}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetHTTP2(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	if web.TLSConfig, err = s.cfg.tls(); err != nil {
		return err
	}
	go func() {
		if web.TLSConfig != nil {
			s.failed <- web.ServeTLS(s.listener, "", "")
		} else {
			s.failed <- web.Serve(s.listener)
		}
	}()

	leading, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		_ = s.leader.Lead(leading)
	}()
	s.onClose(func() error {
		// The end of the term ends every stream and long poll.
		resign()
		<-resigned
		answering, cancel := context.WithTimeout(context.WithoutCancel(ctx), 250*time.Millisecond)
		defer cancel()
		_ = web.Shutdown(answering) // what is left is cut off next
		return web.Close()
	})
	return nil
}

func (s *Server) startWorker(ctx context.Context) error {
	working, drain := context.WithCancel(context.WithoutCancel(ctx))
	living, kill := context.WithCancel(context.WithoutCancel(ctx))
	s.drain, s.kill = drain, kill
	if s.cfg.NoWorker {
		return nil
	}
	session := agent.NewSession()
	if err := s.session.replace(session); err != nil {
		return err
	}
	s.drained = make(chan error, 1)
	connected := make(chan struct{})
	go func() {
		cfg := worker.Config{Spec: s.cfg.builtInSpec(), Supervisor: s.cfg.Supervisor, Log: s.cfg.Log}
		s.drained <- worker.RunBuiltIn(working, living, cfg, worker.Host{
			Client: s.api.InProcess(), Session: session, Hold: s.session.File, Connected: sync.OnceFunc(func() { close(connected) }),
		})
	}()
	select {
	case <-connected:
		return nil
	case err := <-s.drained:
		return fmt.Errorf("starting the built-in worker: %w", err)
	}
}

// Run serves until ctx ends, then drains the built-in worker until kill ends, and closes.
func (s *Server) Run(ctx, kill context.Context) error {
	defer context.AfterFunc(kill, s.kill)()
	var err error
	select {
	case <-ctx.Done():
	case <-kill.Done():
	case err = <-s.failed:
	}
	if s.drain(); s.drained != nil {
		err = errors.Join(err, <-s.drained)
	}
	return errors.Join(err, s.close())
}
