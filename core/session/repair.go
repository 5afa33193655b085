package session

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// Mended copies keep their session's id. They lie apart from the sessions, so nothing counts them.
const repairedDir = "repaired"

// RepairTarget says where a mended log goes. The zero value is a copy in dshkit's home.
type RepairTarget struct {
	Output  string
	InPlace bool
}

// Repaired is the outcome of a repair.
type Repaired struct {
	ID         string  `json:"id"`
	Generation int     `json:"generation"`
	Source     string  `json:"source"`
	Healthy    bool    `json:"healthy"` // the source needed nothing
	Path       string  `json:"path"`    // of the log to use from now on
	Written    bool    `json:"written"` // false if Path was already as it should be
	Backup     *string `json:"backup"`
	Findings
}

// Repair mends the log at path, in its own generation. It writes nothing for a healthy log.
func (h Homes) Repair(path string, target RepairTarget) (*Repaired, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && target.InPlace {
		path = resolved
	}
	if err := checkIdle(filepath.Dir(path)); err != nil {
		return nil, err
	}
	log, err := mendFile(path)
	if err != nil {
		return nil, err
	}
	done := &Repaired{ID: log.header.ID, Generation: log.header.Generation, Source: path, Path: path, Findings: log.Findings}
	switch done.Healthy = len(done.Mended)+len(done.Lost) == 0; {
	case done.Healthy:
	case target.InPlace:
		backup := path + "." + fingerprint(log.original) + ".bak"
		done.Backup, done.Written, err = &backup, true, log.replace(path, backup)
	case target.Output != "":
		compress := strings.HasSuffix(target.Output, ".zstd") || log.compressed && !strings.HasSuffix(target.Output, ".jsonl")
		done.Path = target.Output
		done.Written, err = writeOnce(done.Path, log.encode(compress))
	default:
		data := log.encode(log.compressed)
		done.Path = filepath.Join(h.Own, repairedDir, fingerprint(data), log.name())
		if err = os.MkdirAll(filepath.Dir(done.Path), core.PrivateDir); err != nil {
			return nil, cannotSave(done.Path, err)
		}
		done.Written, err = writeOnce(done.Path, data)
	}
	if err != nil {
		return nil, err
	}
	return done, nil
}

// mendedLog is a log as it was and as it should be.
type mendedLog struct {
	*mender
	original   []byte
	headerRow  jsontext.Value
	compressed bool
}

func mendFile(path string) (*mendedLog, error) {
	// The bytes come first, so that whatever is appended while the rows are read shows as a change.
	var original []byte
	if headerOf(path).ID != "" {
		var err error
		if original, err = os.ReadFile(path); err != nil {
			return nil, unreadable(path, err)
		}
	}
	r, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	log := &mendedLog{original: original, headerRow: r.headerRow, compressed: r.frames != nil}
	if log.mender, err = mend(r); core.HasCode(err, core.BadSession) {
		return nil, core.AsError(err).WithHint("too little of it can be read to repair it; restore it from a backup")
	} else if err != nil {
		return nil, err
	}
	setMember(&log.headerRow, "seedLength", log.header.SeedLength)
	if len(r.Problems) == 0 && (r.unfinished || headerSharesFrame(log.original)) {
		log.note(mendFraming)
	}
	return log, nil
}

// headerSharesFrame finds the fault that makes dsh fail to list any session at all.
func headerSharesFrame(file []byte) bool {
	size, _, err := measureFrame(file)
	if err != nil {
		return false
	}
	text, _ := frameDecoder().DecodeAll(file[:size], nil) // the reader reports a failure
	return bytes.Count(text, []byte("\n")) > 1
}

func (l *mendedLog) name() string {
	name := "session.jsonl"
	if l.header.Generation > 0 {
		name = fmt.Sprintf("session.v%d.jsonl", l.header.Generation)
	}
	if l.compressed {
		name += ".zstd"
	}
	return name
}

func (l *mendedLog) encode(compress bool) []byte {
	const frameSize = 1 << 20
	header, rows := fmt.Appendf(nil, "%s\n", []byte(l.headerRow)), l.pending.Bytes()
	if !compress {
		return append(header, rows...)
	}
	file := frameEncoder().EncodeAll(header, nil)
	for len(rows) > 0 {
		end := min(frameSize, len(rows)-1)
		end += bytes.IndexByte(rows[end:], '\n') + 1
		file, rows = frameEncoder().EncodeAll(rows[:end], file), rows[end:]
	}
	return file
}

// replace puts the mended log in place of the original, under dsh's lock.
func (l *mendedLog) replace(path, backup string) error {
	if bytes.HasPrefix(l.original, []byte(zipMagic)) {
		return core.Errorf(core.Usage, "%s is an export, which cannot be repaired in place", path).WithHint("leave out --in-place to get a mended copy of its log")
	}
	if generationOf(filepath.Base(path)) >= 0 {
		lock, err := lockSession(filepath.Dir(path))
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	info, err := os.Stat(path)
	if err != nil {
		return unreadable(path, err)
	}
	data := l.encode(l.compressed)
	// Early releases of dsh write without the lock.
	if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, l.original) {
		return inUse(filepath.Dir(path))
	}
	if _, err := writeOnce(backup, l.original); err != nil {
		return err
	}
	if err := core.WriteFile(path, info.Mode().Perm(), data); err != nil {
		return cannotSave(path, err)
	}
	return nil
}

// writeOnce makes sure that path holds data, and replaces no file for that.
func writeOnce(path string, data []byte) (written bool, err error) {
	if info, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := core.WriteFile(path, core.PrivateFile, data); err != nil {
			return false, cannotSave(path, err)
		}
		return true, nil
	} else if err != nil {
		return false, cannotSave(path, err)
	} else if info.Mode().IsRegular() {
		if held, err := os.ReadFile(path); err == nil && bytes.Equal(held, data) {
			return false, nil
		}
	}
	return false, core.Errorf(core.Usage, "%s exists, and a repair replaces no other file", path).
		WithHint("name a new file with -o, or mend the log itself with --in-place")
}

func fingerprint(data []byte) string { return fmt.Sprintf("%.6x", sha256.Sum256(data)) }

func cannotSave(path string, err error) error {
	return core.Errorf(core.IO, "cannot write %s: %w", path, err).WithHint("the log was left as it is; name a file that you may write with -o")
}
