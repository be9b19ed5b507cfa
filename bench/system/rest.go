package system

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// restClient speaks JSON over HTTP/1.1, and keeps its connections.
type restClient struct {
	http       http.Client
	url, token string
}

func newRESTClient(url, token string) *restClient {
	return &restClient{http: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}, url: url, token: token}
}

// call sends body and decodes the reply into answer. Either may be nil.
func (c *restClient) call(ctx context.Context, method, path string, body, answer any) (err error) {
	var sent []byte
	if body != nil {
		if sent, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(sent))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	received, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, received)
	case err != nil || answer == nil:
		return err
	}
	return json.Unmarshal(received, answer)
}
