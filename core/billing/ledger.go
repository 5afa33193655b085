package billing

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/llm"
)

// Payment is a line of the ledger. It holds tokens and not money, so that it can be priced in either currency.
type Payment struct {
	Time    time.Time  `json:"time"`
	Model   string     `json:"model"`
	Usage   *llm.Usage `json:"usage"`
	Session *string    `json:"session"`
	Project string     `json:"project"`
}

// ledger is a folder with one JSON Lines file for each month, in UTC.
type ledger struct{ dir string }

const monthFile = "2006-01.jsonl" // as a time layout

func ledgerIn(home string) ledger { return ledger{filepath.Join(home, "ledger")} }

// probe finds out whether a request made now could be recorded.
func (l ledger) probe(now time.Time) error {
	file, err := l.open(now)
	if err == nil {
		err = file.Close()
	}
	return unwritable(err)
}

// append adds entry in one write, which the system keeps apart from those of parallel runs.
func (l ledger) append(at time.Time, entry any) error {
	line, err := json.Marshal(entry, core.LenientJSON())
	if err != nil {
		return unwritable(err)
	}
	file, err := l.open(at)
	if err != nil {
		return unwritable(err)
	}
	if endsTorn(file) {
		line = append([]byte{'\n'}, line...)
	}
	_, err = file.Write(append(line, '\n'))
	return unwritable(errors.Join(err, file.Close()))
}

func (l ledger) open(at time.Time) (*os.File, error) {
	if err := os.MkdirAll(l.dir, core.PrivateDir); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(l.dir, at.UTC().Format(monthFile)), os.O_RDWR|os.O_APPEND|os.O_CREATE, core.PrivateFile)
}

// endsTorn reports whether a crash or a full disk left the last line open. It takes no lock,
// which a stopped run could hold for ever: a race costs a blank line at worst.
func endsTorn(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err != nil || last[0] != '\n'
}

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return core.Errorf(core.IO, "cannot write the ledger of paid requests: %w", err).WithHint("make room or fix the permissions there, or set DSHKIT_HOME to another folder")
}
