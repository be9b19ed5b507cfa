package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// workSubmits is clients that start runs, and retry until they are answered.
// Each request has an id, or else a key on every run.
func workSubmits(w *world) {
	requests := 0
	w.often(pick(w, time.Second, 3*time.Second, 10*time.Second), func() {
		requests++
		key := pick(w, jobKeys...)
		c := engine.Submit{Namespace: key.Namespace, By: "ann", Independent: w.chance(0.3)}
		if w.chance(0.8) {
			c.Request = run.RequestKey(key.Namespace, fmt.Sprint(requests))
		}
		for i := range pick(w, 1, 1, 1, 2, 5) {
			c.Items = append(c.Items, w.someItem(key, fmt.Sprint(requests, ".", i), c.Request == ""))
		}
		w.call(forever, func(t *term) engine.Command {
			try := c
			try.Items = slices.Clone(c.Items)
			for i := range try.Items {
				if item := &try.Items[i]; item.Plan == nil {
					if item.Plan = t.catalog[key]; item.Plan == nil {
						item.Err = engine.NoSuchJob(key, nil)
					}
				}
			}
			return &try
		})
	})
}

// someItem leaves Plan nil unless the run is a one-off. Its params hold its name, which tells it from every other.
func (w *world) someItem(of job.Key, name string, keyed bool) (item engine.Item) {
	if w.chance(0.1) {
		item.Plan = w.somePlan(of, nil)
	}
	if w.chance(0.15) {
		item.StartAt = w.trueTime().Add(w.upTo(30*time.Second) - 5*time.Second)
	}
	if w.theme == sharing && w.chance(0.2) {
		item.Claims = &run.Claims{Priority: new(pick[int32](w, -1, 2))}
	}
	if keyed || w.chance(0.2) {
		// Few keys, so that clients use each other's, at times with other params.
		name = fmt.Sprint("key ", w.random.IntN(10))
		item.Key = run.UserKey(of, name)
		name += pick(w, "", "", "", "", " again")
		item.Fingerprint = []byte(name)
	}
	item.Params = fmt.Appendf(nil, `{"name":%q}`, name)
	return item
}
