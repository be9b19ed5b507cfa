package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// scheduledName is a layout for time.Format. Its names sort by time.
	scheduledName = "gridjob-scheduled-20060102T150405Z.backup"
	// partial, and a random number, end the name of a file that is being written.
	partial = ".partial-"
)

// WriteFile makes a file that only this account can read. The file takes the
// place of any other at path only once it is whole and on disk.
func WriteFile(ctx context.Context, path string, write func(io.Writer) error) error {
	if old, err := os.Lstat(path); err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s exists and is not a plain file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+partial)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Rotate writes a backup, named for now, into a folder that it makes if need be.
// Once that has succeeded it removes its own older backups, leaving keep in all.
// With an error, a path that is not empty says that only the removal failed.
func Rotate(ctx context.Context, dir string, keep int, now time.Time, parts []Part) (path string, err error) {
	if keep < 1 {
		return "", fmt.Errorf("the number of backups to keep must be at least 1, not %d", keep)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	name := now.UTC().Format(scheduledName)
	path = filepath.Join(dir, name)
	err = WriteFile(ctx, path, func(w io.Writer) error {
		_, err := Write(ctx, w, parts)
		return err
	})
	if err != nil {
		return "", err
	}
	return path, prune(dir, name, keep-1)
}

// prune removes all but keep of the scheduled backups before the newest, and
// what any of them left when it crashed.
func prune(dir, newest string, keep int) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range slices.Backward(entries) {
		name, _, unfinished := strings.Cut(entry.Name(), partial)
		if at, err := time.Parse(scheduledName, name); err != nil || at.Format(scheduledName) != name || name >= newest || !entry.Type().IsRegular() {
			continue
		}
		if !unfinished && keep > 0 {
			keep--
		} else {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
