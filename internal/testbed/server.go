package testbed

import (
	"context"
	"os"
	"slices"
)

// Server is a `gridjob server` that keeps its address and its data from one start to the next.
type Server struct {
	// Process is that of the latest start, and nil before the first.
	*Process
	// Options follow `server --listen Address --data Data`, and may be changed between starts.
	Options Options
	Address string
	// URL is for plain HTTP.
	URL  string
	Data string

	bed *Bed
}

// NewServer returns a server that is not started, but whose address is known.
func (b *Bed) NewServer(o Options) (*Server, error) {
	address, err := b.ReserveAddress()
	if err != nil {
		return nil, err
	}
	data, err := os.MkdirTemp(b.Dir, "data-")
	if err != nil {
		return nil, err
	}
	return &Server{Options: o, Address: address, URL: "http://" + address, Data: data, bed: b}, nil
}

// StartServer returns a new server once it is ready.
func (b *Bed) StartServer(ctx context.Context, o Options) (*Server, error) {
	s, err := b.NewServer(o)
	if err != nil {
		return nil, err
	}
	return s, s.Start(ctx)
}

// Start starts a server that is new, stopped or killed, and returns once it says that it is ready.
func (s *Server) Start(ctx context.Context) error {
	o := s.Options
	o.Args = slices.Concat([]string{"server", "--listen", s.Address, "--data", s.Data}, o.Args)
	p, err := s.bed.Start(o)
	if err != nil {
		return err
	}
	s.Process = p
	return p.AwaitOutput(ctx, "is ready at ")
}

// Restart kills the server, as a crash would, and starts it again.
func (s *Server) Restart(ctx context.Context) error {
	if err := s.Kill(); err != nil {
		return err
	}
	return s.Start(ctx)
}

// StartWorker starts `gridjob worker --name name`, and returns once a server at o.URL has accepted it.
func (b *Bed) StartWorker(ctx context.Context, name string, o Options) (*Process, error) {
	o.Args = slices.Concat([]string{"worker", "--name", name}, o.Args)
	p, err := b.Start(o)
	if err != nil {
		return nil, err
	}
	return p, p.AwaitOutput(ctx, "msg=connected")
}
