package gridjob

// QueuedSubmits returns how many submits wait for the next call.
func (c *Client) QueuedSubmits() int {
	c.merger.mu.Lock()
	defer c.merger.mu.Unlock()
	return len(c.merger.queue)
}
