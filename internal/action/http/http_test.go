package httpaction

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
)

// secret is what must never reach a log or an error.
const secret = "s3cret"

type exchange struct {
	outputs
	log string
	err error
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func attempt(spec job.HTTP, log io.Writer) *agent.Attempt {
	return &agent.Attempt{Ref: run.Ref{Run: 42, Attempt: 2}, Action: job.Action{HTTP: &spec}, Log: log}
}

// send does one attempt, and checks what holds for all of them.
func send(t *testing.T, do agent.Action, spec job.HTTP, wantErr string) exchange {
	t.Helper()
	var log bytes.Buffer
	result, err := do(t.Context(), attempt(spec, &log))
	got := exchange{log: log.String(), err: err}
	if wantErr == "" && err != nil || wantErr != "" && (err == nil || !strings.Contains(err.Error(), wantErr)) {
		t.Errorf("got the error %v, want %q", err, wantErr)
	}
	if strings.Contains(fmt.Sprint(got.log, err), secret) {
		t.Errorf("a secret leaked: log %q, error %v", got.log, err)
	}
	if len(result.Outputs) > limit.Outputs {
		t.Errorf("the outputs are %d bytes", len(result.Outputs))
	}
	if len(result.Outputs) > 0 {
		if err := json.Unmarshal(result.Outputs, &got.outputs); err != nil {
			t.Fatal(err)
		}
	}
	return got
}

func TestRequest(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s|%s|%s|%s", r.Method, r.URL.Query().Get("q"), r.Header.Get("Content-Type"), body)
	})
	for want, spec := range map[string]job.HTTP{
		"GET|||":                         {URL: url},
		"DELETE|a b||":                   {URL: url + "?q=a b", Method: "delete"},
		`POST||application/json|{"a":1}`: {URL: url, Body: `{"a":1}`},
		"POST|||a=1":                     {URL: url, Body: "a=1"},
		"PUT||text/plain|1":              {URL: url, Method: "PUT", Body: "1", Headers: map[string]string{"content-type": "text/plain"}},
	} {
		if got := send(t, New(), spec, ""); got.outputs != (outputs{Status: 200, Body: want}) {
			t.Errorf("got %+v, want the body %q", got.outputs, want)
		}
	}
}

func TestHeadersAndLog(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		got := strings.Join([]string{
			r.Host, r.UserAgent(), r.Header.Get("Gridjob-Run-Id"), r.Header.Get("Gridjob-Attempt"), password, r.Header.Get("X-Key"),
		}, " ")
		if want := "virtual.test gridjob 42 2 s3cret s3cret"; got != want {
			t.Errorf("the server saw %q, want %q", got, want)
		}
		w.Header().Set("Set-Cookie", "session="+secret)
		http.Error(w, "no such thing", http.StatusNotFound)
	})
	got := send(t, New(), job.HTTP{
		URL:     strings.Replace(url, "//", "//me:"+secret+"@", 1) + "/a?key=" + secret + "#" + secret,
		Headers: map[string]string{"host": "virtual.test", "X-Key": secret},
	}, "GET "+url+"/a: status 404 Not Found")
	if want := "> GET " + url + "/a\n< 404 Not Found\nno such thing\n"; got.log != want {
		t.Errorf("got the log %q, want %q", got.log, want)
	}
	if got.outputs != (outputs{Status: 404, Body: "no such thing\n"}) {
		t.Errorf("got the outputs %+v", got.outputs)
	}
}

func TestInvalidRequestIsPermanent(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	for want, spec := range map[string]job.HTTP{
		"the url":            {URL: url + "/%zz?" + secret},
		"http:// or https":   {URL: "nothing:" + secret},
		"not a valid method": {URL: url, Method: "GET IT"},
		"the header X-Key":   {URL: url, Headers: map[string]string{"X-Key": secret + "\n"}},
		"valid header name":  {URL: url, Headers: map[string]string{"X Key": secret}},
		"the Host header":    {URL: url, Headers: map[string]string{"Host": "a/" + secret}},
	} {
		if _, ok := errors.AsType[*agent.PermanentError](send(t, New(), spec, want).err); !ok {
			t.Errorf("%s: the error is not permanent", want)
		}
	}
}

func TestBrokenResponses(t *testing.T) {
	for response, want := range map[string]string{
		"":                          "connection closed",
		"GET /?" + secret + " \r\n": "not valid HTTP",
		"HTTP/1.1 200 OK\r\n" + secret + "\r\n\r\n":                                        "not valid HTTP",
		"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc":                                  "connection closed",
		"HTTP/1.1 302 Found\r\nLocation: /%zz?" + secret + "\r\nContent-Length: 0\r\n\r\n": "no usable Location",
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, response)
			conn.Close()
		})
		send(t, New(), job.HTTP{URL: url + "?" + secret}, want)
	}
}

func TestNeverResent(t *testing.T) {
	var requests atomic.Int32
	url := serve(t, func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	})
	do := New()
	send(t, do, job.HTTP{URL: url}, "")
	send(t, do, job.HTTP{URL: url}, "connection closed")
	if n := requests.Load(); n != 2 {
		t.Errorf("two attempts made %d requests", n)
	}
}

func TestRetryAfter(t *testing.T) {
	const none = -1
	for _, c := range []struct {
		status int
		header string
		want   time.Duration
	}{
		{429, "7", 7 * time.Second},
		{503, "Mon, 01 Mar 2027 08:01:30 GMT", 90 * time.Second},
		{503, "Mon, 01 Mar 2027 07:00:00 GMT", 0},
		{429, "99999999999999999999", limit.MaxDuration},
		{429, "-1", none},
		{429, "", none},
		{500, "7", none},
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Mon, 01 Mar 2027 08:00:00 GMT")
			w.Header().Set("Retry-After", c.header)
			w.WriteHeader(c.status)
		})
		got := time.Duration(none)
		if retry, ok := errors.AsType[*agent.RetryAfterError](send(t, New(), job.HTTP{URL: url}, fmt.Sprint("status ", c.status)).err); ok {
			got = retry.Delay
		}
		if got != c.want {
			t.Errorf("%d with Retry-After %q: got %v, want %v", c.status, c.header, got, c.want)
		}
	}
}

func TestRedirects(t *testing.T) {
	// Each server redirects as the query says, or else shows what it received.
	handler := func(w http.ResponseWriter, r *http.Request) {
		if status, _ := strconv.Atoi(r.URL.Query().Get("status")); status != 0 {
			w.Header().Set("Location", r.URL.Query().Get("to"))
			w.WriteHeader(status)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s|%s|%s|%s", r.Method, r.Header.Get("X-Key"), r.Referer(), body)
	}
	home, other := serve(t, handler), serve(t, handler)
	for name, c := range map[string]struct{ query, body, want, err string }{
		"same host":        {query: "302&to=/b?" + secret, want: "GET|key||"},
		"another host":     {query: "302&to=" + other, want: "GET|||"},
		"there and back":   {query: "302&to=" + other + "?status=302%26to=" + home, want: "GET|||"},
		"POST kept":        {query: "307&to=/b", body: "x", want: "POST|key||x"},
		"POST becomes GET": {query: "302&to=/login?" + secret, body: "x", err: "status 302 Found: the redirect to " + home + "/login was not followed"},
		"POST elsewhere":   {query: "308&to=" + other, body: "x", err: "to another host"},
		"loop":             {query: "302&to=%23again", err: "there have been 10 already"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := job.HTTP{URL: home + "?status=" + c.query, Body: c.body, Headers: map[string]string{"X-Key": "key"}}
			if got := send(t, New(), spec, c.err); got.Body != c.want {
				t.Errorf("got the body %q, want %q", got.Body, c.want)
			}
		})
	}
}

func TestTLS(t *testing.T) {
	plain := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the request left https") })
	server := httptest.NewTLSServer(http.RedirectHandler(plain, http.StatusFound))
	defer server.Close()
	send(t, New(), job.HTTP{URL: server.URL + "?" + secret}, "certificate")

	trusting := newTransport()
	trusting.TLSClientConfig.RootCAs = x509.NewCertPool()
	trusting.TLSClientConfig.RootCAs.AddCert(server.Certificate())
	send(t, action(trusting), job.HTTP{URL: server.URL}, "it leaves https")
}

func TestLargeBody(t *testing.T) {
	for unit, atLeast := range map[string]int{"x": 1_000_000, "€": 1_000_000, "\x00": 160_000} {
		body := strings.Repeat(unit, 1_100_000)
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		got := send(t, New(), job.HTTP{URL: url}, "")
		if !got.Truncated || !strings.HasPrefix(body, got.Body) || len(got.Body) < atLeast {
			t.Errorf("%q: kept %d bytes, truncated = %v", unit, len(got.Body), got.Truncated)
		}
		if !strings.HasSuffix(got.log, body+"\n") {
			t.Errorf("%q: the log lacks part of the body", unit)
		}
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestBodyIsStreamedUntilCancelled(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "begun")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	why := errors.New("cancelled by a user")
	ctx, cancel := context.WithCancelCause(t.Context())
	result, err := New()(ctx, attempt(job.HTTP{URL: url}, writerFunc(func(p []byte) {
		if string(p) == "begun" {
			cancel(why)
		}
	})))
	if want := `{"status":200,"body":"begun","truncated":true}`; !errors.Is(err, why) || string(result.Outputs) != want {
		t.Errorf("got the error %v and outputs %s", err, result.Outputs)
	}
}
