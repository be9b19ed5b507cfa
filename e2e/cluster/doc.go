// Package cluster tests several servers on one database, with real processes on
// loopback. It also holds the fault suite and the measurements of failover;
// docs/cluster.md has the commands.
package cluster
