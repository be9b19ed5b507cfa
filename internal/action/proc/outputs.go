package proc

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
)

// maxMetricsFile leaves room for a few million increments.
const maxMetricsFile = 64 << 20

// readOutputs turns $GRIDJOB_OUTPUT into a JSON object of strings. Beside the
// error for a malformed line it returns the outputs before that line.
func readOutputs(path string) ([]byte, error) {
	const what = "$GRIDJOB_OUTPUT"
	outputs := map[string]string{}
	err := readLines(what, path, limit.Outputs, func(in *lines) error {
		key, value, err := parseOutput(in)
		if err == nil {
			outputs[key] = value
		}
		return err
	})
	if len(outputs) == 0 {
		return nil, err
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(outputs); err != nil {
		return nil, err
	}
	object := bytes.TrimSpace(encoded.Bytes())
	if err := limit.Bytes(what+" as JSON", len(object), limit.Outputs); err != nil {
		return nil, err
	}
	return object, err
}

// parseOutput reads `key=value`, or `key<<DELIMITER` and the lines that follow.
func parseOutput(in *lines) (key, value string, err error) {
	key, value, ok := strings.Cut(in.Text(), "=")
	if strings.Contains(key, "<<") {
		var delimiter string
		key, delimiter, _ = strings.Cut(in.Text(), "<<")
		if ok = delimiter != ""; ok {
			if value, err = in.until(delimiter); err != nil {
				return "", "", err
			}
		}
	}
	key = strings.TrimSpace(key)
	if !ok || key == "" {
		return "", "", errors.New("want key=value or key<<DELIMITER")
	}
	if !utf8.ValidString(key) || !utf8.ValidString(value) {
		return "", "", errors.New("not valid UTF-8")
	}
	return key, value, nil
}

// readMetrics sums the `name=number` lines of $GRIDJOB_METRICS. Beside the
// error for a malformed line it returns the sums before that line.
func readMetrics(path string) (run.Metrics, error) {
	metrics := run.Metrics{}
	err := readLines("$GRIDJOB_METRICS", path, maxMetricsFile, func(in *lines) error {
		name, text, _ := strings.Cut(in.Text(), "=")
		name = strings.TrimSpace(name)
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || name == "" || !utf8.ValidString(name) {
			return errors.New("want name=number")
		}
		sum, known := metrics[name]
		if !known {
			err := cmp.Or(limit.Bytes("the name", len(name), limit.Name), limit.Count("metrics", len(metrics)+1, limit.Metrics))
			if err != nil {
				return err
			}
		}
		if sum += number; math.IsNaN(sum) || math.IsInf(sum, 0) {
			return errors.New("the total is not a finite number")
		}
		metrics[name] = sum
		return nil
	})
	if len(metrics) == 0 {
		return nil, err
	}
	return metrics, err
}

// lines is a scanner that counts.
type lines struct {
	*bufio.Scanner
	number int
}

func (l *lines) next() bool {
	l.number++
	return l.Scan()
}

// until joins the lines before the one that equals delimiter.
func (l *lines) until(delimiter string) (string, error) {
	var body []string
	for l.next() {
		if l.Text() == delimiter {
			return strings.Join(body, "\n"), nil
		}
		body = append(body, l.Text())
	}
	return "", errors.New("the closing delimiter is missing")
}

// readLines calls parse at each line that is not blank. The process may have
// put anything at path, so only a regular file of at most `most` bytes is read.
func readLines(what, path string, most int, parse func(*lines) error) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if errors.Is(err, syscall.ELOOP) {
		return fmt.Errorf("%s is not a regular file", what)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", what)
	}
	if err := limit.Bytes(what, int(info.Size()), most); err != nil {
		return err
	}
	in := &lines{Scanner: bufio.NewScanner(io.LimitReader(file, info.Size()))}
	in.Buffer(nil, limit.Outputs+1)
	for in.next() {
		number, text := in.number, in.Text()
		if strings.TrimSpace(text) == "" {
			continue
		}
		if err := parse(in); err != nil {
			return fmt.Errorf("%s line %d%s: %w", what, number, excerpt(text), err)
		}
	}
	if err := in.Err(); err != nil {
		return fmt.Errorf("%s line %d: %w", what, in.number, err)
	}
	return nil
}

// excerpt shows a line whole or not at all: a secret that was cut or escaped
// could no longer be masked.
func excerpt(line string) string {
	if quoted := strconv.Quote(line); len(line) <= 100 && len(quoted) == len(line)+2 {
		return " " + quoted
	}
	return ""
}
