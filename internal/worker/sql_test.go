package worker_test

import (
	"database/sql"
	"encoding/json"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/testdb"
)

// database is a rig with one database to wait on.
type database struct {
	rig
	url string
	// exec runs a statement as the database's owner.
	exec func(statement string)
}

func (d database) query(text string, args ...string) run.ID {
	d.t.Helper()
	spec := &job.SQL{URL: d.url, Query: text}
	for _, arg := range args {
		spec.Args = append(spec.Args, json.RawMessage(arg))
	}
	return d.wait(job.Wait{SQL: spec})
}

func (d database) connect(driver, source string) database {
	db, err := sql.Open(driver, source)
	d.check(err)
	d.t.Cleanup(func() { db.Close() })
	db.SetMaxIdleConns(0)
	d.exec = func(statement string) {
		d.t.Helper()
		_, err := db.ExecContext(d.t.Context(), statement)
		d.check(err)
	}
	return d
}

// conform checks what every database must do alike.
func (d database) conform() {
	d.exec("CREATE TABLE loads (day varchar(10), n int, total decimal(10,2), note text)")
	d.exec("INSERT INTO loads VALUES ('mon', 0, 0, ''), ('tue', NULL, NULL, NULL)")
	var waiting []run.ID
	for _, column := range []string{"n", "total", "note", "n > 0"} {
		for _, day := range []string{`"mon"`, `"tue"`, `"wed"`} {
			waiting = append(waiting, d.query("SELECT "+column+" AS v, day FROM loads WHERE day = ?", day))
		}
	}
	d.event(d.query("SELECT count(*) FROM loads"))
	d.exec("DELETE FROM loads")
	d.exec("INSERT INTO loads VALUES ('mon', 7, 1.25, 'a<b'), ('tue', 7, 1.25, 'a<b'), ('wed', 7, 1.25, 'a<b')")
	for i, id := range waiting {
		got := string(decode[map[string]json.RawMessage](d.rig, []byte(d.event(id)))["v"])
		if want := []string{"7", "1.25", `"a<b"`, "true 1"}[i/3]; !slices.Contains(strings.Fields(want), got) {
			d.t.Errorf("wait %d ended with %s, want %s", i, got, want)
		}
	}

	mixed := d.query("SELECT n, '?' AS mark, NULL AS nothing_ /* ? */ FROM loads WHERE day = ? AND n = ? AND total < ? -- ?", `"wed"`, "7", "1.5")
	equal(d.t, "the outputs", d.event(mixed), `{"mark":"?","n":7,"nothing_":null}`)
	d.fails(d.query("SELEC 1"), "the query failed")
	d.fails(d.query("SELECT 1 FROM absent"), "absent")
	d.fails(d.query("SELECT 1 FROM loads WHERE n = ?"), "the query failed")
	d.fails(d.query("DELETE FROM loads"), "the query failed")
	d.fails(d.query("DROP TABLE loads"), "the query failed")
	equal(d.t, "the rows that are left", d.event(d.query("SELECT count(*) AS n FROM loads")), `{"n":3}`)
}

func TestSQLWaitOnSQLite(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := dir + "/a b?.db"
	d := database{rig: newRig(t), url: "sqlite:" + path}
	early := d.query("SELECT n FROM first")
	d.logs(early, "not yet")
	if _, err := os.Stat(path); err == nil {
		t.Fatal("the wait made the database")
	}
	d.connect("sqlite", dir+"/draft").exec("CREATE TABLE first AS SELECT 9007199254740993 AS n")
	d.check(os.Rename(dir+"/draft", path))
	equal(t, "the outputs", d.event(early), `{"n":9007199254740993}`)

	d = d.connect("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath()+"?_pragma=busy_timeout(60000)")
	d.conform()
	d.fails(d.query("ATTACH ? AS other", `"`+dir+`/other"`), "attached")
}

func TestSQLWaitOnAServer(t *testing.T) {
	t.Parallel()
	for _, kind := range []testdb.Kind{testdb.PostgreSQL, testdb.MariaDB} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			server := testdb.Private(t, kind, testdb.Options{})
			d := database{rig: newRig(t), url: testdb.NewDatabase(t, server)}
			u, err := url.Parse(d.url)
			d.check(err)
			password, _ := u.User.Password()
			if kind == testdb.PostgreSQL {
				d = d.connect("pgx", d.url)
				typed := d.query(`SELECT '{"a":[1]}'::jsonb AS j, '{"a":1}'::jsonb ?? ? AS has, 'NaN'::float8 AS f, '2027-03-01 13:00+01'::timestamptz AS at`, `"a"`)
				equal(t, "the outputs", d.event(typed), `{"at":"2027-03-01T12:00:00Z","f":"NaN","has":true,"j":{"a":[1]}}`)
			} else {
				d = d.connect("mysql", u.User.String()+"@tcp("+u.Host+")"+u.Path)
				typed := d.query("SELECT 18446744073709551615 AS big, CAST(? AS DATETIME) AS at, x'ff' AS raw", `"2027-03-01 12:00"`)
				equal(t, "the outputs", d.event(typed), `{"at":"2027-03-01T12:00:00Z","big":18446744073709551615,"raw":"/w=="}`)
			}
			d.conform()

			id := d.query("SELECT count(*) AS n FROM loads WHERE day = 'thu'")
			server.Kill()
			d.logs(id, "not yet: connecting to the database")
			d.check(server.Restart(t.Context()))
			d.logs(id, "not yet: the query ran, and found nothing")
			d.exec("INSERT INTO loads (day) VALUES ('thu')")
			equal(t, "the outputs", d.event(id), `{"n":1}`)

			d.url = strings.Replace(d.url, password, password+"x", 1)
			if shown := d.fails(d.query("SELECT 1"), "connecting to the database").Error + d.Log(id); strings.Contains(shown, password) {
				t.Errorf("the password is in %q", shown)
			}
		})
	}
}

func TestMalformedSQLURLsAreNotQuoted(t *testing.T) {
	t.Parallel()
	d := database{rig: newRig(t)}
	for _, d.url = range []string{
		"hunter2", "oracle://u:hunter2@127.0.0.1/db", "postgres:u:hunter2", "postgres://u:hunter2%zz@127.0.0.1/db",
		"postgres://127.0.0.1:1/hunter2@127.0.0.1/db", "postgres://u:hunter2@127.0.0.1/db?sslmode=odd",
		"mysql://u:hunter2@127.0.0.1:port/db", "mariadb://u:a#hunter2@127.0.0.1/db", "mysql://u@127.0.0.1/db?password=hunter2", "sqlite:",
	} {
		if result := d.fails(d.query("SELECT 1"), "the url"); !result.Permanent || strings.Contains(result.Error, "hunter2") {
			t.Errorf("%s: got %+v", d.url, result)
		}
	}
}
