package engine

import (
	"iter"
	"time"

	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
)

// Keyed is a command that depends on stored keys. Before the turn, its owner
// looks up the names and tells it what the store has.
type Keyed interface {
	KeyNames() iter.Seq[run.KeyName]
	Know(map[run.KeyName]run.Key)
	Repeatable() *Once
}

// Once makes a command safe to repeat.
type Once struct {
	// Request, when set, names the request.
	Request run.KeyName
	// FirstTry says that Request need not be looked up. If that is wrong, as for
	// a request which its own repeat has overtaken, the commit fails instead.
	FirstTry bool
	// Known holds what the store has for the command's keys.
	Known map[run.KeyName]run.Key
}

// KeyNames implements Keyed.
func (o *Once) KeyNames() iter.Seq[run.KeyName] {
	return func(yield func(run.KeyName) bool) {
		if o.Request != "" && !o.FirstTry {
			yield(o.Request)
		}
	}
}

// Repeatable implements Keyed.
func (o *Once) Repeatable() *Once { return o }

// Know implements Keyed.
func (o *Once) Know(known map[run.KeyName]run.Key) { o.Known = known }

func (o *Once) lookUp(e *Engine, name run.KeyName) (run.Key, bool) {
	if name == "" {
		return run.Key{}, false
	}
	key, ok := e.touched.keys[name]
	if !ok {
		key, ok = o.Known[name]
	}
	return key, ok && key.ExpiresAt.After(e.now.Wall)
}

// steer does something to an unfinished run, unless the request already has.
func (o *Once) steer(e *Engine, namespace string, id run.ID, do func(*entry) error) error {
	if _, done := o.lookUp(e, o.Request); done {
		return nil
	}
	r := e.find(namespace, id)
	if r == nil {
		return ErrNotLive
	}
	err := do(r)
	if err == nil && o.Request != "" {
		e.remember(run.Key{Name: o.Request, Unchecked: o.FirstTry}, limit.RequestLife)
	}
	return err
}

func (e *Engine) remember(key run.Key, life time.Duration) {
	if e.touched.keys == nil {
		e.touched.keys = map[run.KeyName]run.Key{}
	}
	key.ExpiresAt = e.now.Wall.Add(life)
	e.touched.keys[key.Name] = key
	e.turn.Changes.Keys = append(e.turn.Changes.Keys, key)
}
