package testdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

func (s *Server) installMySQL(ctx context.Context, kind Kind, settings []string) error {
	server, install, err := mysqlPrograms(kind, "--defaults-file="+s.home.path("my.cnf"))
	if err != nil {
		return err
	}
	s.flavor = flavor{
		scheme:  string(kind),
		command: append(server, "--init-file="+s.home.path("accounts")),
		stop:    syscall.SIGTERM, kill: syscall.SIGKILL,
		exec:   execMySQL,
		create: "CREATE DATABASE NAME; GRANT ALL ON NAME.* TO " + user,
	}
	settings = append([]string{
		"[mysqld]", "datadir=" + s.home.path("data"), "socket=" + s.home.path("socket"), "pid-file=" + s.home.path("pid"),
		"bind-address=127.0.0.1", fmt.Sprint("port=", s.port), "skip-name-resolve", "loose-mysqlx=OFF",
	}, settings...)
	const create = "CREATE USER IF NOT EXISTS %s IDENTIFIED BY '%s';"
	err = errors.Join(s.home.write("my.cnf", settings...), s.home.write("accounts",
		fmt.Sprintf(create, user, password()), fmt.Sprintf(create, admin, password()), "GRANT ALL ON *.* TO "+admin+" WITH GRANT OPTION;"))
	if err != nil {
		return err
	}
	return s.home.run(ctx, install...)
}

// mysqlPrograms returns the commands that run a server and that make its data.
func mysqlPrograms(kind Kind, config string) (server, install []string, err error) {
	if kind == MySQL {
		mysqld, err := findProgram("mysqld", "mysql-server")
		if filepath.Base(mysqld) == "mariadbd" {
			err = fmt.Errorf("MySQL is %w: mysqld is MariaDB's", ErrNotInstalled)
		}
		return []string{mysqld, config}, []string{mysqld, config, "--initialize"}, err
	}
	mariadbd, err := findProgram("mariadbd", "mariadb-server")
	if err != nil {
		return nil, nil, err
	}
	installer, err := findProgram("mariadb-install-db", "mariadb-server")
	return []string{mariadbd, config}, []string{installer, config, "--skip-test-db", "--skip-name-resolve"}, err
}

func execMySQL(ctx context.Context, addr, statement string) error {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Addr = admin, password(), addr
	config.MultiStatements, config.TLSConfig, config.Logger = true, "preferred", new(mysql.NopLogger)
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	_, err = db.ExecContext(ctx, statement)
	return errors.Join(err, db.Close())
}
