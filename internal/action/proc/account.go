package proc

import (
	"errors"
	"fmt"
	"os/user"
	"strconv"
)

// account is who a process runs as.
type account struct {
	Name, Home string
	UID, GID   int
	Groups     []int
}

// lookupAccount finds an account by its name or, failing that, its number.
func lookupAccount(name string) (*account, error) {
	found, err := user.Lookup(name)
	if _, notNumber := strconv.Atoi(name); err != nil && notNumber == nil {
		found, err = user.LookupId(name)
	}
	if errors.Is(err, user.UnknownUserError(name)) || errors.As(err, new(user.UnknownUserIdError)) {
		return nil, fmt.Errorf("the user %s does not exist on this worker", name)
	} else if err != nil {
		return nil, fmt.Errorf("looking up the user %s: %w", name, err)
	}
	groups, err := found.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("looking up the groups of %s: %w", name, err)
	}
	var ids []int
	for _, text := range append([]string{found.Uid, found.Gid}, groups...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("looking up the user %s: %w", name, err)
		}
		ids = append(ids, id)
	}
	return &account{Name: found.Username, Home: found.HomeDir, UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}
