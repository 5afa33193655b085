package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"dshkit/core"
)

const maxMessageBytes = 128 << 20

// eachLine visits the lines of a stdio transport that are not blank.
func eachLine(r io.Reader, visit func(string) error) error {
	return eachLineUpTo(maxMessageBytes, r, visit)
}

func eachLineUpTo(limit int, r io.Reader, visit func(string) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), limit)
	searched := 0 // a long line comes in many reads
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	for lines.Scan() {
		if line := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\uFEFF")); line != "" {
			if err := visit(line); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return messageTooLarge()
	}
	return lines.Err()
}

func messageTooLarge() error {
	return core.Errorf(core.TooLarge, "an MCP message is larger than %d MiB", maxMessageBytes>>20).WithHint("send large content as a resource link")
}

// A lineWriter writes whole lines for many goroutines.
type lineWriter struct {
	mu sync.Mutex
	to io.Writer
}

// send ignores failure: a peer that has gone is noticed by reading from it.
func (w *lineWriter) send(line message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = io.WriteString(w.to, string(line)+"\n")
}
