// Package servers is what operators do with a cluster as a whole.
package servers

import (
	"context"
	"io"
	"time"

	"github.com/gridjob/gridjob/internal/auth"
	"github.com/gridjob/gridjob/internal/backup"
	"github.com/gridjob/gridjob/internal/cluster"
	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/leader"
	"github.com/gridjob/gridjob/internal/store"
)

// Service answers on any server; only a pause needs the leader.
type Service struct {
	Leader *leader.Leader
	Store  *store.Store
	Self   cluster.Member
	// Node is nil for a lone server on SQLite.
	Node    *cluster.Node
	Members cluster.Members
	// Parts is what a backup holds.
	Parts []backup.Part
}

// Role is a server's part in its cluster.
type Role string

// The roles of a server.
const (
	Leading   Role = "leader"
	Following Role = "follower"
	Offline   Role = "offline"
)

// Server is a member and its role.
type Server struct {
	cluster.Member
	Role Role
}

// List returns the servers by URL.
func (s *Service) List(ctx context.Context) ([]Server, error) {
	now := time.Now()
	if s.Node == nil {
		self := s.Self
		self.SeenAt = now
		return []Server{{self, Leading}}, nil
	}
	members, err := s.Members.List(ctx, now)
	elected, _ := s.Node.Leader()
	list := make([]Server, len(members))
	for i, m := range members {
		switch list[i] = (Server{m, Following}); {
		case m.URL == elected.URL:
			list[i].Role = Leading
		case m.Offline(now):
			list[i].Role = Offline
		}
	}
	return list, err
}

// Ready reports whether this server leads, or knows another that does.
func (s *Service) Ready() bool {
	leading := s.Leader.Term().Err() == nil
	if leading || s.Node == nil {
		return leading
	}
	elected, _ := s.Node.Leader()
	return elected.URL != "" && elected != s.Node.Self
}

// Paused returns why dispatch is paused, or "".
func (s *Service) Paused(ctx context.Context) (string, error) { return s.Store.Halted(ctx) }

// Pause stops dispatch and every schedule.
func (s *Service) Pause(ctx context.Context, who auth.Identity) error {
	return s.Leader.Term().Do(ctx, &engine.Halt{Reason: who.Name + " paused it"})
}

// Resume ends a pause.
func (s *Service) Resume(ctx context.Context) error { return s.Leader.Term().Do(ctx, new(engine.Halt)) }

// Backup writes a consistent backup while the cluster goes on working.
func (s *Service) Backup(ctx context.Context, w io.Writer) error {
	_, err := backup.Write(ctx, w, s.Parts)
	return err
}
