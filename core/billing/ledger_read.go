package billing

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"dshkit/core"
)

const maxLedgerLine = 1 << 20

// Damage is a file of which some or all could not be read.
type Damage struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// ReadLedger gives each the payments of every month that overlaps the time from since to until,
// and names what it could not read. It fails only when ctx ends.
func ReadLedger(ctx context.Context, home string, since, until time.Time, each func(Payment)) ([]Damage, error) {
	return readMonths(ctx, ledgerIn(home).dir, since, until, each)
}

// A record is a line of a ledger.
type record interface{ valid() bool }

func (p Payment) valid() bool { return !p.Time.IsZero() && (p.Usage == nil || Plausible(*p.Usage)) }

func readMonths[R record](ctx context.Context, dir string, since, until time.Time, each func(R)) ([]Damage, error) {
	var damage []Damage
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		damage = append(damage, Damage{dir, err.Error()})
	}
	for _, file := range files {
		month, err := time.Parse(monthFile, file.Name())
		if err != nil || !month.Before(until) || !month.AddDate(0, 1, 0).After(since) {
			continue
		}
		path := filepath.Join(dir, file.Name())
		if err := readMonth(ctx, path, each); err != nil {
			damage = append(damage, Damage{path, err.Error()})
		}
	}
	return damage, context.Cause(ctx)
}

func readMonth[R record](ctx context.Context, path string, each func(R)) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file") // a pipe would never open
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	lines, options := bufio.NewReaderSize(file, maxLedgerLine), core.LenientJSON()
	firstBad, bad := 0, 0
	for number := 1; err == nil && ctx.Err() == nil; number++ {
		var line []byte
		if line, err = nextLine(lines); len(line) == 0 {
			continue
		}
		var entry R
		if json.Unmarshal(line, &entry, options) == nil && entry.valid() {
			each(entry)
		} else if bad++; bad == 1 {
			firstBad = number
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case bad == 1:
		return fmt.Errorf("line %d is damaged", firstBad)
	case bad > 1:
		return fmt.Errorf("line %d and %d more are damaged", firstBad, bad-1)
	}
	return nil
}

// nextLine gives, for a line that is too long, a stand-in that is no JSON.
func nextLine(lines *bufio.Reader) ([]byte, error) {
	line, err := lines.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		line = []byte("…")
		_, err = lines.ReadSlice('\n')
	}
	return unpadded(line), err
}

// unpadded drops what an editor may add around a line.
func unpadded(line []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))) }
