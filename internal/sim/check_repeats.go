package sim

import (
	"bytes"
	"fmt"
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
)

// checkRepeats holds each request id and key to its first answer for as long as
// the leader's clock says that it is remembered.
func checkRepeats(w *world) {
	type answer struct {
		id      run.ID
		term    *term
		expires time.Time
	}
	answers := map[string]answer{}
	markRepeat := w.mark("a submit is repeated to a later leader")
	markFinished := w.mark("a repeated submit finds its run finished")

	w.onTurn = append(w.onTurn, func(t *turn) {
		answered := map[run.ID]bool{}
		for _, command := range t.commands {
			c, ok := command.(*engine.Submit)
			if !ok || c.Err != nil {
				continue
			}
			for i, item := range c.Items {
				if item.Err != nil {
					continue
				}
				name, life := string(item.Key), limit.KeyLife
				if name == "" {
					name, life = fmt.Sprintf("%s[%d]", c.Request, i), limit.RequestLife
				}
				switch first := answers[name]; {
				case !bytes.Equal(w.ledger.runs[item.ID].Params, item.Params):
					w.fail(SameRun, "%s is answered with run %s, which has other params", name, item.ID)
				case first.id == item.ID:
					markRepeat(first.term != t.term)
					markFinished(item.Run == nil)
				case first.expires.After(t.wall()):
					w.fail(SameRun, "%s gave run %s, and now gives run %s", name, first.id, item.ID)
				default:
					answers[name] = answer{item.ID, t.term, t.wall().Add(life)}
				}
				answered[item.ID] = true
			}
		}
		for _, c := range t.runs {
			if c.isNew() && atTop(c.is) && c.is.CreatedBy == "ann" && !answered[c.is.ID] {
				w.fail(SameRun, "run %s is the answer to no submit", c.is.ID)
			}
		}
	})
}
