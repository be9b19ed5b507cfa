package sqldb_test

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

// refusal returns the error of an Open that must fail.
func refusal(t *testing.T, url string) error {
	t.Helper()
	db, err := sqldb.Open(t.Context(), url)
	if err == nil {
		db.Close()
		t.Fatalf("%s opened", db)
	}
	return err
}

func TestBadURLsKeepTheirPassword(t *testing.T) {
	closed := testdb.Through(t, testdb.Shared(t, testdb.MariaDB))
	closed.Freeze()
	for text, want := range map[string]string{
		"s3cret":                                           "must have the form",
		"oracle://u:s3cret@HOST/db":                        "must have the form",
		"host=HOST password=s3cret":                        "must have the form",
		"mysql://u:s3cret@tcp(HOST)/db":                    "must have the form",
		"postgres://u:s3cret/db":                           "must have the form",
		"postgres://u:s3/cret@HOST/db":                     "%2F",
		"postgres://u:s3cret%zz@HOST/db":                   "%25",
		"postgres://HOST/db?password=s3@cret":              "%40",
		"postgres://u:s3cret@HOST/db?sslmode=x":            "sslmode",
		"postgresql://u@HOST/db?password=s3cret&sslmode=x": "sslmode",
		"postgres://u@HOST/d?sslpassword=s3cret&sslmode=x": "sslmode",
		"mysql://u:s3cret@HOST":                            "names no database",
		"mysql://u:s3@cret@HOST/db?parseTime=true":         `unknown parameter "parseTime"`,
		"mariadb://u:s3cret@HOST/db?tls=yes":               "tls must be",
		"mariadb://u:s3cret@HOST/db?tls=false&tls_ca=f":    "tls must be",
	} {
		err := refusal(t, strings.ReplaceAll(text, "HOST", closed.Addr()))
		if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3") || strings.Contains(err.Error(), "cret") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestWrongAccountIsNotUnreachable(t *testing.T) {
	eachRoute(t, func(t *testing.T, s *testdb.Server) {
		good := testdb.NewDatabase(t, s)
		u, err := url.Parse(good)
		must(t, err)
		password, _ := u.User.Password()
		if name := testdb.Connect(t, good).String(); name != strings.Replace(good, ":"+password, "", 1) {
			t.Errorf("the database is called %s", name)
		}
		testdb.Connect(t, strings.Replace(good, password, "", 1)+"?password="+password)
		for _, bad := range []string{strings.Replace(good, password, password+"x", 1), good + "absent"} {
			if err := refusal(t, bad); errors.Is(err, sqldb.ErrUnreachable) || strings.Contains(err.Error(), password) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	eachServer(t, func(t *testing.T, kind testdb.Kind) {
		var opts testdb.Options
		unsafe := [][3]string{{"fsync", "off", "on"}, {"full_page_writes", "off", "on"}, {"synchronous_commit", "off", "on"}}
		if kind != testdb.PostgreSQL {
			opts.Settings = []string{"log_bin=binlog", "sync_binlog=1"}
			unsafe = [][3]string{{"innodb_flush_log_at_trx_commit", "2", "1"}, {"sync_binlog", "0", "1"}}
		}
		s := testdb.Private(t, kind, opts)
		url := testdb.NewDatabase(t, s)
		for _, setting := range unsafe {
			must(t, s.Set(t.Context(), setting[0], setting[1]))
			err := refusal(t, url)
			if expectSays(t, err, setting[0]+" = "+setting[1]); errors.Is(err, sqldb.ErrUnreachable) {
				t.Errorf("got %v", err)
			}
			testdb.Connect(t, url+"?unchecked=other,"+setting[0])
			must(t, s.Set(t.Context(), setting[0], setting[2]))
		}
		if kind == testdb.PostgreSQL {
			must(t, s.Exec(t.Context(), "CREATE DATABASE test1latin ENCODING 'LATIN1' TEMPLATE template0"))
			expectSays(t, refusal(t, url+"latin"), "UTF8")
			return
		}
		must(t, s.Set(t.Context(), "default_storage_engine", "MyISAM"))
		must(t, s.Set(t.Context(), "sql_mode", "'ANSI'"))
		db := migrated(t, migrated(t, testdb.Connect(t, url)))
		must(t, db.Commit(t.Context(), turn(0)))
		must(t, s.Exec(t.Context(), "ALTER TABLE test1.items ENGINE = MyISAM"))
		expectSays(t, db.Migrate(t.Context(), schema), "items: it must use InnoDB")
		must(t, s.Set(t.Context(), "max_allowed_packet", "1048576"))
		expectSays(t, refusal(t, url), "max_allowed_packet = 1048576")
	})
}

// loopbackCertificate writes a certificate for 127.0.0.1 and its key where a server can read them.
func loopbackCertificate(t *testing.T) (cert, key string) {
	web := httptest.NewTLSServer(nil)
	web.Close()
	pair := web.TLS.Certificates[0]
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(t, err)
	dir := t.TempDir()
	cert, key = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))
	return cert, key
}

func TestTLS(t *testing.T) {
	eachServer(t, func(t *testing.T, kind testdb.Kind) {
		cert, key := loopbackCertificate(t)
		opts := testdb.Options{Files: []string{cert, key}, Settings: []string{"ssl_cert=../cert.pem", "ssl_key=../key.pem", "require_secure_transport=ON"}}
		verified, unverifiable := "?tls_ca="+cert, "?tls=true"
		if kind == testdb.PostgreSQL {
			opts.Settings = []string{"ssl=on", "ssl_cert_file='../cert.pem'", "ssl_key_file='../key.pem'"}
			verified, unverifiable = "?sslmode=verify-full&sslrootcert="+cert, "?sslmode=verify-full"
		}
		url := testdb.NewDatabase(t, testdb.Private(t, kind, opts))
		must(t, migrated(t, testdb.Connect(t, url)).Commit(t.Context(), turn(0)))
		must(t, testdb.Connect(t, url+verified).Commit(t.Context(), turn(1)))
		expectSays(t, refusal(t, url+unverifiable), "certificate")
	})
}
