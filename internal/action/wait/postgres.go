package wait

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

type postgres struct{}

func (postgres) open(url string) (*sql.DB, error) {
	cfg, err := pgx.ParseConfig(url)
	if err != nil {
		// The driver's error quotes the URL.
		return nil, errors.Join(errMalformedURL, errors.New("or one of its settings is wrong, or names a file that cannot be read"))
	}
	// Without named statements it works through a pooler too.
	cfg.DefaultQueryExecMode = pgx.QueryExecModeExec
	return serverPool(stdlib.GetConnector(*cfg)), nil
}

func (postgres) begin(ctx context.Context, conn *sql.Conn) (*sql.Tx, error) {
	return conn.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
}

func (postgres) judge(err error) (answered, passing bool) {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return errors.Is(err, pgconn.ErrConnClosed), true
	}
	if e.Code == "08P01" {
		// A pooler hangs up with this code, and a server gives it for the wrong number of args.
		return true, e.Severity == "FATAL"
	}
	// By SQLSTATE: the connection, a conflict, resources, a lock, an operator or a timeout, and the system.
	for _, prefix := range []string{"08", "40", "53", "55P03", "57", "58"} {
		if strings.HasPrefix(e.Code, prefix) {
			return true, true
		}
	}
	return true, false
}

// postgresToken matches the next piece of a query that bears on its
// placeholders. Words are matched so that an E or a $ inside one opens no string.
var postgresToken = regexp.MustCompile(`(?s)\?\??|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\n]*|/\*|\$(?:[\pL_][\pL\d_]*)?\$|[\pL_][\pL\d_$]*`)

// spell numbers each ? that is outside strings and comments. ?? stands for the operator ?.
func (postgres) spell(query string) string {
	var out strings.Builder
	for n := 0; ; {
		at := postgresToken.FindStringIndex(query)
		if at == nil {
			return out.String() + query
		}
		token, end := query[at[0]:at[1]], at[1]
		switch {
		case token == "?":
			n++
			token = "$" + strconv.Itoa(n)
		case token == "??":
			token = "?"
		case token == "/*":
			end += commentLength(query[end:])
			token = query[at[0]:end]
		case token[0] == '$':
			_, rest, _ := strings.Cut(query[end:], token)
			end = len(query) - len(rest)
			token = query[at[0]:end]
		}
		out.WriteString(query[:at[0]] + token)
		query = query[end:]
	}
}

// commentLength returns how much of text belongs to a comment that has just opened. Comments nest.
func commentLength(text string) int {
	i := 0
	for depth := 1; depth > 0 && i < len(text); i++ {
		if strings.HasPrefix(text[i:], "/*") {
			depth, i = depth+1, i+1
		} else if strings.HasPrefix(text[i:], "*/") {
			depth, i = depth-1, i+1
		}
	}
	return i
}
