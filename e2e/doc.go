// Package e2e tests GridJob through its real binary: servers and workers are
// processes on loopback ports, which the tests kill, freeze and cut off.
package e2e
