// Package wait is what `gridjob triggerer` does: the file, http and sql waits,
// the file watcher and the http callback.
package wait

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"regexp"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
)

// shortestTry is how long a request or a query is given, unless its wait's interval is longer.
const shortestTry = time.Minute

// boundTry returns the context of one request or query.
func boundTry(ctx context.Context, a *agent.Attempt) (context.Context, context.CancelFunc) {
	patience := max(shortestTry, a.Action.Wait.Interval())
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer came in %s", patience))
}

// news logs what holds a wait up, but only when that changes. It keeps a hash of the latest.
type news uint64

var (
	newsSeed = maphash.MakeSeed()
	// ownAddress is the near end of a connection, which differs from one try to the next.
	ownAddress = regexp.MustCompile(`\S+:\d+->`)
)

// tell logs text with the time, unless it was the last thing told.
func (n *news) tell(a *agent.Attempt, text string) {
	text = ownAddress.ReplaceAllString(text, "")
	if sum := news(maphash.String(newsSeed, text)); sum != *n {
		*n = sum
		logLine(a, text)
	}
}

// notYet tells why a try did not end the wait, and asks for another.
func (n *news) notYet(a *agent.Attempt, why error) (agent.Result, error) {
	n.tell(a, "not yet: "+why.Error())
	return agent.Result{}, agent.ErrNotYet
}

func logLine(a *agent.Attempt, text string) {
	fmt.Fprintln(a.Log, time.Now().UTC().Format(time.RFC3339), text)
}

func permanent(err error) error { return &agent.PermanentError{Err: err} }

// encode returns JSON that leaves <, > and & as they are.
func encode(v any) ([]byte, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSpace(buf.Bytes()), err
}
