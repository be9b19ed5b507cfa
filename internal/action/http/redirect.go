package httpaction

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/gridjob/gridjob/internal/agent"
)

// redirect returns the request that follows resp, or why it is not followed.
// Both are nil if resp is not a redirect.
func redirect(a *agent.Attempt, req *http.Request, resp *http.Response, sofar int) (*http.Request, error) {
	keepsMethod := false
	switch resp.StatusCode {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		keepsMethod = true
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
	default:
		return nil, nil
	}
	target, err := resp.Location()
	if err != nil || !isWeb(target) {
		return nil, errors.New("the redirect has no usable Location")
	}
	body := a.Action.HTTP.Body
	onlyReads := body == "" && (req.Method == http.MethodGet || req.Method == http.MethodHead)
	trusted := sameOrigin(req.URL, target)
	refuse := func(why string) (*http.Request, error) {
		return nil, fmt.Errorf("the redirect to %s was not followed, since %s", address(target), why)
	}
	switch {
	case sofar >= maxRedirects:
		return refuse(fmt.Sprintf("there have been %d already", maxRedirects))
	case req.URL.Scheme == "https" && target.Scheme == "http":
		return refuse("it leaves https")
	case !onlyReads && !keepsMethod:
		return refuse("it would turn the request into a plain GET")
	case !onlyReads && !trusted:
		return refuse("it would send the request to another host")
	}
	next, err := bareRequest(req.Context(), a, req.Method, target, body)
	if err == nil && trusted {
		// These are the previous request's, so headers once dropped stay dropped.
		next.Header = req.Header.Clone()
		next.Host = req.Host
	}
	return next, err
}

// sameOrigin reports whether to is the same server as from, counting a move
// from http to https on the default ports.
func sameOrigin(from, to *url.URL) bool {
	if !strings.EqualFold(from.Hostname(), to.Hostname()) {
		return false
	}
	a, b := endpoint(from), endpoint(to)
	return a == b || a == "http:80" && b == "https:443"
}

func endpoint(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return u.Scheme + ":" + cmp.Or(u.Port(), port)
}
