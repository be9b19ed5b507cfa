package api

import (
	"strconv"

	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/refusal"
)

const defaultPageSize = 100

// pageSize returns the size to use. A page may always be shorter than asked for.
func pageSize(asked int32) (int, error) {
	switch {
	case asked < 0:
		return 0, refusal.Invalid.Errorf("page_size cannot be negative")
	case asked == 0:
		return defaultPageSize, nil
	}
	return min(int(asked), limit.Page), nil
}

// readPageToken reads the number below which a page begins; 0 for the first page.
func readPageToken[N ~int32 | ~int64](token string) (N, error) {
	if token == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(token, 10, 64)
	if err != nil || n <= 0 || int64(N(n)) != n {
		return 0, refusal.Invalid.Errorf("page_token must be the next_page_token of the page before")
	}
	return N(n), nil
}

func pageToken[N ~int32 | ~int64](next N) string {
	if next == 0 {
		return ""
	}
	return strconv.FormatInt(int64(next), 10)
}
