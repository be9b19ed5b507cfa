package cgroup

import "os"

// Entry is the way into a Group, for a process that is about to exec. It can be
// sent to another process.
type Entry struct {
	// Members are the files that list the group's members.
	Members []string
	// Pids, unless zero, is to be written to PidsFile.
	PidsFile string
	Pids     int64
}

// Join moves the calling thread, which must be locked and go on to exec, into
// the group. The Go runtime dies if it is refused a thread, so the limit on
// processes is left to seal, to be called just before exec. That needs no privilege.
func (e Entry) Join() (seal func() error, err error) {
	for _, file := range e.Members {
		if err := os.WriteFile(file, []byte("0"), 0o600); err != nil {
			return nil, err
		}
	}
	if e.Pids == 0 {
		return func() error { return nil }, nil
	}
	limit, err := os.OpenFile(e.PidsFile, os.O_WRONLY, 0)
	return func() error {
		_, err := limit.WriteString(itoa(e.Pids))
		return err
	}, err
}
