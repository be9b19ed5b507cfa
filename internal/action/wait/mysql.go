package wait

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// mySQL is also MariaDB.
type mySQL struct{}

func (mySQL) open(text string) (*sql.DB, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return nil, errMalformedURL
	}
	cfg, settings := mysql.NewConfig(), u.Query()
	cfg.Net, cfg.Addr, cfg.DBName, cfg.User = "tcp", u.Host, strings.TrimPrefix(u.Path, "/"), u.User.Username()
	cfg.Passwd, _ = u.User.Password()
	cfg.ParseTime, cfg.Logger, cfg.TLSConfig = true, new(mysql.NopLogger), settings.Get("tls")
	settings.Del("tls")
	connector, err := mysql.NewConnector(cfg)
	if err != nil || len(settings) > 0 {
		return nil, errors.New("the url's only setting is tls, which is true, false, preferred or skip-verify")
	}
	return serverPool(connector), nil
}

// begin makes the whole session read-only, since a statement such as DROP ends a transaction first.
func (mySQL) begin(ctx context.Context, conn *sql.Conn) (*sql.Tx, error) {
	if _, err := conn.ExecContext(ctx, "SET SESSION TRANSACTION READ ONLY"); err != nil {
		return nil, err
	}
	return conn.BeginTx(ctx, nil)
}

func (mySQL) spell(query string) string { return query }

func (mySQL) judge(err error) (answered, passing bool) {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return errors.Is(err, mysql.ErrInvalidConn), true
	}
	switch e.Number {
	case 1040, 1203, 1226, // too many connections
		1205, 1213, // a lock
		1317, 1927, 1969, 3024, 4031: // killed, or timed out
		return true, true
	}
	return true, string(e.SQLState[:]) == "08S01" // the connection
}
