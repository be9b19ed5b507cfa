package run

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/gridjob/gridjob/internal/job"
)

// Changes is everything that one turn of the engine changed. It is committed
// as one transaction. No record appears twice.
type Changes struct {
	// LastID is the greatest run id given out so far.
	LastID ID
	// Runs holds the new and changed runs, finished or not.
	Runs       []*Run
	Jobs       []*Job
	Versions   []Version
	Calendars  []Calendar
	Workers    []*Worker
	Namespaces []Namespace
	Rates      []Rate
	// Forgotten names the workers to remove.
	Forgotten []string
	Keys      []Key
	// Halt, when set, is the new reason that dispatch is paused for; empty to resume.
	Halt *string
}

// Empty reports whether there is nothing to commit.
func (c *Changes) Empty() bool {
	return len(c.Runs)+len(c.Jobs)+len(c.Versions)+len(c.Calendars)+len(c.Namespaces)+len(c.Rates)+len(c.Workers)+len(c.Forgotten)+len(c.Keys) == 0 && c.Halt == nil
}

// Snapshot is what a new leader starts from.
type Snapshot struct {
	LastID ID
	// Halt is why dispatch is paused, or empty.
	Halt string
	// Runs holds the unfinished runs, by rising id.
	Runs []*Run
	// Children holds the finished children of the parents among Runs.
	Children   []*Run
	Namespaces []Namespace
	Rates      []Rate
	Calendars  []Calendar
	Jobs       []*Job
	// Versions holds each job's current version, and those that Runs began with.
	Versions []Version
	Workers  []*Worker
}

// WentBack begins the reason for a halt that follows a loss of commits.
const WentBack = "the database has gone back"

// Position is how far a database has got. Whoever remembers one can tell when
// the database has gone back.
type Position struct {
	// Database is a random number that a database and its copies share.
	Database int64
	// Epoch identifies the leader's term, and Seq counts the commits of all terms.
	Epoch, Seq int64
}

// After reports whether p is newer than o, or is of another database.
func (p Position) After(o Position) bool {
	return p.Database != 0 && (p.Database != o.Database || p.Epoch > o.Epoch || p.Epoch == o.Epoch && p.Seq > o.Seq)
}

// Job is what is kept about a job's name, across its versions.
type Job struct {
	Key     job.Key
	Version int32
	// Retired is the version that the job had when it was last deleted. The
	// record stays, so that version numbers are never used twice.
	Retired int32
	Owner   string
	Paused  bool
	Cursor  Cursor
}

// Exists reports whether the job is applied, and not deleted.
func (j *Job) Exists() bool { return j.Version > j.Retired }

// Version is one definition of a job. It never changes.
type Version struct {
	Job        job.Key
	Number     int32
	Definition []byte
	AppliedAt  time.Time
	AppliedBy  string
}

// Calendar is a stored calendar. Among changes, one with no definition is to be removed.
type Calendar struct {
	Key        job.Key
	Definition []byte
}

// Key remembers which runs a submit made, so that a repeat makes no more.
type Key struct {
	Name KeyName
	// Runs has an id for each run asked for; 0 stands for one that was refused.
	Runs []ID
	// Fingerprint identifies the params that a user's key was used with.
	Fingerprint []byte
	ExpiresAt   time.Time
	// Unchecked, among changes, says that nobody looked for the name, so the commit must fail if it is there.
	Unchecked bool
}

// KeyName is a user's idempotency key or a client's request id, with its scope.
type KeyName string

// UserKey names an idempotency key, which belongs to one job.
func UserKey(of job.Key, key string) KeyName { return KeyName(of.String() + "/" + key) }

// EventKey names the id of an event from one of a job's sources. No name holds a colon, so it is never a UserKey.
func EventKey(of job.Key, source, id string) KeyName {
	return KeyName(fmt.Sprintf("%s:%.8x:%s", of, sha256.Sum256([]byte(source)), id))
}

// RequestKey names a request id. No job has an empty name, so it is never a UserKey.
func RequestKey(namespace, id string) KeyName { return UserKey(job.Key{Namespace: namespace}, id) }

// Filter selects a page of a namespace's runs, newest first.
type Filter struct {
	Namespace string
	// Parent, when set, selects its children instead of the namespace's listed runs.
	Parent ID
	// Job and States, when set, narrow the choice.
	Job    string
	States []State
	// Before, when set, is above every id on the page.
	Before ID
	Limit  int
}
