package proc

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// folderHoldsOver reports whether what is in a folder takes more than most bytes of disk.
func folderHoldsOver(folder string, most int64) bool {
	const block = 512
	var total int64
	linked := map[uint64]bool{}
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if path == folder || syscall.Lstat(path, &stat) != nil || linked[stat.Ino] {
			return nil
		}
		if stat.Nlink > 1 {
			linked[stat.Ino] = true
		}
		if total += stat.Blocks * block; total > most {
			return fs.SkipAll
		}
		return nil
	})
	return total > most
}

// removeAll is os.RemoveAll, even for folders that a job has made read-only.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	_ = fs.WalkDir(parent.FS(), filepath.Base(path), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = parent.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
