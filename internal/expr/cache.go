package expr

import "sync"

// recent shares programs between jobs. A great many jobs usually come from a
// few templates, and compiling an expression takes several times as long as
// the rest of loading a job.
var recent programCache

const (
	cachedPrograms   = 1024
	longestCachedKey = 4096
)

// programCache is emptied when it is full. Plans keep their own programs, so
// that costs only the time to compile again.
type programCache struct {
	mu       sync.Mutex
	programs map[string]*program
}

func (c *programCache) get(key string) *program {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.programs[key]
}

func (c *programCache) put(key string, p *program) {
	if len(key) > longestCachedKey {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.programs == nil || len(c.programs) == cachedPrograms {
		c.programs = map[string]*program{}
	}
	c.programs[key] = p
}
