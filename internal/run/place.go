package run

// Place is where a child run stands in its tree.
type Place struct {
	Root ID
	// Path is the run's name as seen from Root, as in "convert[3]".
	Path string
	// Item, Index and Count are those of the nearest fan-out. Count is zero if
	// there is none, and Item is JSON, or empty for shards.
	Item         []byte
	Index, Count int32
}
