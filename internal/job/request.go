package job

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// CheckURL refuses a URL that an http action cannot request. The error does
// not repeat the URL, which may hold a password.
func CheckURL(text string) error {
	if scheme, _, _ := strings.Cut(strings.ToLower(text), "://"); scheme != "http" && scheme != "https" {
		return errors.New("the URL must start with http:// or https://")
	}
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return errors.New("the URL holds white space: write a space as %20")
	}
	u, err := url.Parse(text)
	if err != nil {
		return fmt.Errorf("the URL is malformed: %s", strings.TrimPrefix(errors.Unwrap(err).Error(), "net/url: "))
	}
	if u.Hostname() == "" {
		return errors.New("the URL has no host")
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); err != nil && u.Port() != "" {
		return errors.New("the URL's port is over 65535")
	}
	return nil
}

// CheckHeaderValue refuses text that cannot be sent as the value of an HTTP header.
func CheckHeaderValue(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r == unicode.MaxASCII }) {
		return errors.New("a header's value cannot hold a line break or another control character")
	}
	return nil
}
