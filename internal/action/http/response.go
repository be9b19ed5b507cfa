package httpaction

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sort"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/limit"
)

// conclude reads the last response into the log and the outputs, and judges it.
// refusal is why a redirect was not followed, if it was one.
func conclude(req *http.Request, resp *http.Response, refusal error, log io.Writer) (agent.Result, error) {
	defer resp.Body.Close()
	body := &bodyCopy{log: log}
	var readErr error
	// After a change of protocol the body is the connection, and has no end.
	if resp.StatusCode != http.StatusSwitchingProtocols {
		_, readErr = io.Copy(body, resp.Body)
	}
	if body.midLine {
		fmt.Fprintln(log)
	}
	result := agent.Result{Outputs: encodeOutputs(resp.StatusCode, body.head, readErr != nil)}
	if resp.StatusCode/100 == 2 {
		if readErr != nil {
			return result, failure(req, readErr)
		}
		return result, nil
	}
	err := fmt.Errorf("%s: status %s", describe(req), statusText(resp.StatusCode))
	if refusal != nil {
		err = fmt.Errorf("%w: %w", err, refusal)
	}
	if delay, ok := retryAfter(resp); ok {
		err = &agent.RetryAfterError{Err: err, Delay: delay}
	}
	return result, err
}

// statusText uses the standard phrase, not the server's.
func statusText(code int) string {
	return strings.TrimSpace(strconv.Itoa(code) + " " + http.StatusText(code))
}

// retryAfter reads the Retry-After of a 429 or 503, as seconds or as a date.
func retryAfter(resp *http.Response) (time.Duration, bool) {
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode != http.StatusServiceUnavailable {
		return 0, false
	}
	value := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, limit.MaxDuration), true
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	// The date is on the server's clock.
	now, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(at.Sub(now), 0), limit.MaxDuration), true
}

// bodyCopy streams a body to the log, and keeps as much as outputs could hold.
type bodyCopy struct {
	log     io.Writer
	head    []byte
	midLine bool
}

func (b *bodyCopy) Write(p []byte) (int, error) {
	if len(p) > 0 {
		_, _ = b.log.Write(p) // A log that fails does not fail the request.
		b.head = append(b.head, p[:min(len(p), limit.Outputs-len(b.head))]...)
		b.midLine = p[len(p)-1] != '\n'
	}
	return len(p), nil
}

type outputs struct {
	Status    int    `json:"status"`
	Body      string `json:"body"`
	Truncated bool   `json:"truncated,omitempty"`
}

func (o outputs) encode() []byte {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(o) // These types cannot fail.
	return bytes.TrimSpace(buf.Bytes())
}

// encodeOutputs keeps as much of the body as fits in limit.Outputs once it is
// escaped, give or take a step, and never splits a character.
func encodeOutputs(status int, body []byte, incomplete bool) []byte {
	text := string(body)
	if whole := (outputs{status, text, incomplete}).encode(); len(whole) <= limit.Outputs {
		return whole
	}
	const step = 4 << 10
	cut := func(steps int) []byte {
		n := min(steps*step, len(text)-1)
		for i := 1; i < utf8.UTFMax && n > 0 && !utf8.RuneStart(text[n]); i++ {
			n--
		}
		return outputs{status, text[:n], true}.encode()
	}
	tooLong := sort.Search(len(text)/step+1, func(steps int) bool { return len(cut(steps)) > limit.Outputs })
	return cut(tooLong - 1)
}
