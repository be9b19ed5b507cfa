package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/gridjob/gridjob/internal/job"
)

// Webhooks derives each job's webhook secret from the master key, so that no
// secret is stored. A nil Webhooks has none, and accepts no proof.
type Webhooks struct{ MasterKey []byte }

func mac(key, message []byte) string {
	h := hmac.New(sha256.New, key)
	h.Write(message)
	return hex.EncodeToString(h.Sum(nil))
}

// Secret returns a job's secret, or "".
func (w *Webhooks) Secret(of job.Key, rotation int) string {
	if w == nil {
		return ""
	}
	return "gjw_" + mac(w.MasterKey, fmt.Appendf(nil, "webhook %s %d", of, rotation))[:40]
}

// Proves reports whether proof is the job's secret, or a signature of body by it.
func (w *Webhooks) Proves(proof string, of job.Key, rotation int, body []byte) bool {
	secret := w.Secret(of, rotation)
	return secret != "" && (hmac.Equal([]byte(proof), []byte(secret)) || hmac.Equal([]byte(proof), []byte("sha256="+mac([]byte(secret), body))))
}
