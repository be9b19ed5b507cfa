package wait

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/job"
)

// HTTP returns the Poller of a wait for a 2xx. request is the http action.
func HTTP(request agent.Action) agent.Poller {
	const width = 64
	return func(a *agent.Attempt) (agent.Poll, error) {
		w := a.Action.Wait
		target := agent.Target{Width: width}
		// The first try finds fault with a malformed URL.
		if u, err := url.Parse(w.HTTP.URL); err == nil {
			target.Name = u.Host
		}
		return agent.Poll{Try: (&httpWait{request: request}).try, Every: w.Interval(), Target: target}, nil
	}
}

type httpWait struct {
	news
	request agent.Action
}

func (w *httpWait) try(ctx context.Context, a *agent.Attempt) (agent.Result, error) {
	bounded, cancel := boundTry(ctx, a)
	defer cancel()
	quiet := *a
	quiet.Action, quiet.Log = job.Action{HTTP: a.Action.Wait.HTTP}, io.Discard
	result, err := w.request(bounded, &quiet)
	if _, hopeless := errors.AsType[*agent.PermanentError](err); err == nil || hopeless || ctx.Err() != nil {
		return result, err
	}
	return w.notYet(a, err)
}

// Callback returns the Action of an http callback, which sends its event if it
// has no body of its own. request is the http action.
func Callback(request agent.Action) agent.Action {
	return func(ctx context.Context, a *agent.Attempt) (agent.Result, error) {
		spec, withEvent := *a.Action.HTTP, *a
		if method := strings.ToUpper(spec.Method); spec.Body == "" && method != http.MethodGet && method != http.MethodHead {
			spec.Body = string(a.Event)
		}
		withEvent.Action.HTTP = &spec
		return request(ctx, &withEvent)
	}
}
