package backup

import "time"

// A backup is a line that names the format, and then one zstd stream of records.
// A record is a tag and what follows it:
//
//	H  the header
//	S  the start of a schema
//	T  the start of one of its tables
//	R  a row: a varint for each integer column, and a field for each other one
//	E  the end: the SHA-256 of the stream up to and including this tag
//
// A field is its length, as a uvarint, and its bytes. H, S and T have a field of JSON.
const (
	magic  = "gridjob backup "
	format = 1

	tagHeader = 'H'
	tagSchema = 'S'
	tagTable  = 'T'
	tagRow    = 'R'
	tagEnd    = 'E'

	// mostField and window bound the memory that a damaged file can ask for.
	mostField = 256 << 20
	window    = 1 << 20
)

type header struct {
	TakenAt time.Time `json:"taken_at"`
	Release string    `json:"release"`
}

type schemaRecord struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
}
