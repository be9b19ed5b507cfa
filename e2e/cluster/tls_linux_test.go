package cluster

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"testing"

	"github.com/gridjob/gridjob/internal/testbed"
	"github.com/gridjob/gridjob/internal/testdb"
)

// writeCertificate writes the standard library's test certificate for loopback, and its key.
func (s *site) writeCertificate(name string) {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	s.check(err)
	s.write(name, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestServersReachEachOtherOverTLS(t *testing.T) {
	t.Parallel()
	s, db := newSite(t), emptyDatabase(t, testdb.PostgreSQL)
	s.writeCertificate("both.pem")
	file := s.path("both.pem")
	trust := []string{"SSL_CERT_FILE=" + file}
	for range 2 {
		m := s.addServer(db, "--tls-cert", file, "--tls-key", file)
		m.URL, m.Options.Env = "https://"+m.Address, append(m.Options.Env, trust...)
		s.check(m.Start(t.Context()))
		s.check(m.AwaitOutput(t.Context(), "the leader is"))
	}
	follower := testbed.Options{URL: s.servers[1].URL, Env: trust}
	_, err := s.bed.StartWorker(t.Context(), "box", follower)
	s.check(err)
	follower.Args = []string{"exec", "--", "echo", "hello"}
	result, err := s.bed.Run(t.Context(), follower)
	s.check(err)
	equal(t, "the output, with "+result.Stderr, result.Stdout, "hello\n")
}
