package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
)

func (l *leader) expectKeys(asked, want []run.Key) {
	l.t.Helper()
	names, wanted := []run.KeyName{"absent"}, map[run.KeyName]run.Key{}
	for _, k := range asked {
		names = append(names, k.Name)
	}
	for _, k := range want {
		wanted[k.Name] = k
	}
	got, err := l.Keys(l.t.Context(), names)
	must(l.t, err)
	expectEqual(l.t, "keys", got, wanted)
}

func TestKeysAreAnyBytes(t *testing.T) {
	eachStore(t, func(_ *testing.T, l *leader) {
		long := strings.Repeat("n", limit.Name)
		longest := run.UserKey(job.Key{Namespace: long, Name: long}, strings.Repeat("k", limit.IdempotencyKey))
		var keys []run.Key
		for i, name := range []run.KeyName{"k", "K", "k ", "k\x00", "k\x00\x00", "\xff", "\xfe", "é", "e", `'\`, longest, longest[:len(longest)-1] + "K"} {
			keys = append(keys, run.Key{Name: name, Runs: []run.ID{run.ID(i), 0}, Fingerprint: noise(i, i), ExpiresAt: time.UnixMicro(1)})
		}
		l.commit(run.Changes{Keys: keys})
		l.expectKeys(keys[:1], keys[:1])
		keys[3] = run.Key{Name: keys[3].Name, ExpiresAt: time.UnixMicro(2)}
		l.commit(run.Changes{Keys: keys[3:4]})
		l.expectKeys(keys, keys)
	})
}

func TestKeysExpire(t *testing.T) {
	eachStore(t, func(t *testing.T, l *leader) {
		const expired = 2*keysAtOnce + 100
		var keys []run.Key
		for i := range int64(expired + 10) {
			keys = append(keys, run.Key{Name: run.KeyName(fmt.Sprint(i)), ExpiresAt: time.UnixMicro(1 + i/3)})
		}
		l.commit(run.Changes{Keys: keys})
		must(t, l.ExpireKeys(t.Context(), keys[0].ExpiresAt))
		l.expectKeys(keys, keys)
		must(t, l.ExpireKeys(t.Context(), keys[expired].ExpiresAt))
		l.expectKeys(keys, keys[expired:])
	})
}
