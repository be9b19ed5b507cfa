package system

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyCommitsAreDelayed(t *testing.T) {
	// Each message is its kind and then its body.
	for messages, want := range map[string]int{
		"Drow|CSELECT 1|ZI":                                    0,
		"CBEGIN|ZT|CMOVE 0|CCOMMIT\x00|ZI":                     1,
		"CBEGIN|ZT|CUPDATE 1|ZT|CCOPY 9|ZT":                    0,
		"CBEGIN|ZT|CUPDATE 1|ZT|CCOPY 9|ZT|CCOMMIT|ZI":         1,
		"CUPDATE 1|CINSERT 0 5|ZI|CSELECT 1|ZI|CDELETE 2|ZI":   2,
		"D" + strings.Repeat("x", 100_000) + "|CINSERT 0 1|ZI": 1,
	} {
		var sent []byte
		for m := range strings.SplitSeq(messages, "|") {
			sent = append(binary.BigEndian.AppendUint32(append(sent, m[0]), uint32(len(m)+3)), m[1:]...)
		}
		var received bytes.Buffer
		delays := 0
		err := relayAnswers(&received, iotest.HalfReader(bytes.NewReader(sent)), func() { delays++ })
		if !errors.Is(err, io.EOF) || delays != want || !bytes.Equal(received.Bytes(), sent) {
			t.Errorf("%.60s: %d delays, want %d; %d of %d bytes came (%v)", messages, delays, want, received.Len(), len(sent), err)
		}
	}
}
