// Package gridjob is the Go SDK of GridJob, a distributed job scheduler.
//
// A [Client] applies jobs, and starts and follows their runs. A [Worker] runs
// Go functions as the jobs whose action is `handler`. A [Triggerer] runs Go
// functions as custom waits, watchers and callbacks.
//
// Every call is repeated until a server answers it, for up to a minute, and
// repeating one never starts a run twice.
package gridjob
