package system

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/internal/testbed"
)

// Graphile is graphile-worker on PostgreSQL. Its loads are made and timed inside
// Node.js, by graphile/load.js, so that no job has to cross a pipe.
var Graphile = &System{
	Name: "graphile", Peer: true, Modes: queueModes, Most: map[Mode]int{Single: 10_000},
	Needs: []func() error{onPath("node", "apt-get install nodejs npm"), func() error {
		if _, err := os.Stat(graphileFile(graphileManifest)); err != nil {
			return errors.New("graphile-worker is not installed; install it with `npm --prefix bench/graphile install`")
		}
		return nil
	}},
	Serve: serveGraphile, Connect: connectGraphile,
}

// graphileFile returns the path of a file in bench/graphile.
func graphileFile(name string) string {
	root, _ := testbed.Root() // without it GridJob could not have been built
	return filepath.Join(root, "bench", "graphile", name)
}

const graphileManifest = "node_modules/graphile-worker/package.json"

func serveGraphile(ctx context.Context, s *Stage) error {
	var manifest struct{ Version string }
	text, err := os.ReadFile(graphileFile(graphileManifest))
	if err := cmp.Or(err, json.Unmarshal(text, &manifest), s.noteProgram(ctx, "Node.js", "node", "--version")); err != nil {
		return err
	}
	s.Versions["graphile-worker"], s.Script = manifest.Version, graphileFile("load.js")
	return servePostgres(ctx, s)
}

type graphileClient struct {
	node   *exec.Cmd
	loads  io.WriteCloser
	traces *json.Decoder
}

func connectGraphile(ctx context.Context, site *Site) (Client, error) {
	settings := map[string]any{
		"program": load.Program, "paramsBytes": load.ParamsBytes,
		"connectionString": site.Address, "concurrentJobs": min(24, site.Slots), "maxPoolSize": 25,
		"localQueue": map[string]int{"size": 2000}, "completeJobBatchDelay": 0, "failJobBatchDelay": 0,
	}
	encoded, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	node := exec.CommandContext(ctx, "node", site.Script, string(encoded))
	node.Stderr = os.Stderr
	loads, inErr := node.StdinPipe()
	traces, outErr := node.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &graphileClient{node: node, loads: loads, traces: json.NewDecoder(traces)}, node.Start()
}

func (c *graphileClient) Run(_ context.Context, l load.Load) (*load.Trace, error) {
	trace := new(load.Trace)
	if err := cmp.Or(json.NewEncoder(c.loads).Encode(l), c.traces.Decode(trace)); err != nil {
		return nil, fmt.Errorf("running load.js: %w", err)
	}
	return trace, nil
}

// Verify ends the script, whose status says whether any job failed or started twice.
func (c *graphileClient) Verify(context.Context) error {
	return errors.Join(c.loads.Close(), c.node.Wait())
}
