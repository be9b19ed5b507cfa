package cluster

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/testbed"
	"github.com/gridjob/gridjob/internal/testdb"
)

// rig is a cluster with a proxy on each path that a fault may cut.
type rig struct {
	*site
	// primary has a synchronous replica if it is PostgreSQL.
	primary, replica *testdb.Server
	// toDatabase has a server's proxies to the primary and to any replica, in that order.
	toDatabase map[*server][]*testbed.Proxy
	// fromPeers leaves one server out, since a proxy hides that a port refuses connections.
	fromPeers map[*server]*testbed.Proxy
	// processWorkers and handlerWorkers are those that faults strike.
	processWorkers, handlerWorkers []*victim
}

func newRig(t *testing.T, kind testdb.Kind, etcd bool) *rig {
	need(t, "flock", "util-linux")
	r := &rig{site: newSite(t), toDatabase: map[*server][]*testbed.Proxy{}, fromPeers: map[*server]*testbed.Proxy{}}
	r.primary = testdb.Private(t, kind, testdb.Options{})
	db, hosts := testdb.NewDatabase(t, r.primary), []*testdb.Server{r.primary}
	if kind == testdb.PostgreSQL {
		r.replica = testdb.Own(t, r.primary.Replica)
		hosts = append(hosts, r.replica)
	}
	var flags []string
	if etcd {
		_, url := r.startEtcd()
		flags = []string{"--etcd", url}
	}
	for i := range 3 {
		var proxies []*testbed.Proxy
		var addresses []string
		for _, host := range hosts {
			p := r.proxy(host.Addr())
			proxies, addresses = append(proxies, p), append(addresses, p.Address)
		}
		m := r.addServer(testdb.Via(db, addresses...), flags...)
		if r.toDatabase[m] = proxies; i > 0 {
			r.fromPeers[m] = r.proxy(m.Address)
			m.advertised = r.fromPeers[m].URL
			m.Options.Args = append(m.Options.Args, "--advertise", m.advertised)
		}
	}
	r.start()
	for i := range 2 {
		r.processWorkers = append(r.processWorkers, r.newVictim("process", i, r.startProcessWorker))
		r.handlerWorkers = append(r.handlerWorkers, r.newVictim("handler", i+1, r.startHandlerWorker))
	}
	r.startProcessWorker("steady-process", urls(r.servers...), steadyQueue)
	r.startHandlerWorker("steady-handler", urls(r.servers...), steadyQueue)
	return r
}

func (r *rig) startProcessWorker(name, url, queue string) *testbed.Process {
	p, err := r.bed.StartWorker(r.t.Context(), name, testbed.Options{URL: url, Args: []string{"--slots", "32", "--queues", queue}})
	r.check(err)
	return p
}

func (r *rig) startHandlerWorker(name, url, queue string) *testbed.Process {
	self, err := os.Executable()
	r.check(err)
	p, err := r.bed.Start(testbed.Options{Program: self, URL: url, Args: []string{queue}, Env: []string{handlerWorkerVariable + "=" + name}})
	r.check(err)
	r.check(p.AwaitOutput(r.t.Context(), "worker connected"))
	return p
}

// victim is a worker that reaches each server through a proxy.
type victim struct {
	*testbed.Process
	// name is new at each start.
	name      string
	toServers []*testbed.Proxy
	start     func()
}

// newVictim starts a worker that tries the server of some index first.
func (r *rig) newVictim(kind string, first int, start func(name, url, queue string) *testbed.Process) *victim {
	v, lives := new(victim), 0
	var list []string
	for i := range r.servers {
		p := r.proxy(r.servers[(first+i)%len(r.servers)].Address)
		v.toServers, list = append(v.toServers, p), append(list, p.URL)
	}
	v.start = func() {
		lives++
		v.name = fmt.Sprintf("%s-%d-%d", kind, first, lives)
		v.Process = start(v.name, strings.Join(list, ","), "default")
	}
	v.start()
	return v
}
