package mcp

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/redact"
)

// restartTime is longer than dsh ever waits before it starts a server again.
const restartTime = time.Minute

// A journal gathers, in dshkit's home, the notes of the processes that record one
// file: a probe, the real session and its restarts. The file is made from it.
type journal struct {
	Front
	redactor *redact.Redactor
	session  string
	path     string
	file     *os.File
	lock     *flock.Flock // held to read or write the journal
	presence *flock.Flock // shared by the sessions under way
}

// A journalLine holds one of its members.
type journalLine struct {
	Origin *origin `json:"origin,omitzero"`
	Note   *note   `json:"note,omitzero"`
	Closed bool    `json:"closed,omitzero"` // a client has ended its real session
}

// An origin tells a restart from another recording.
type origin struct {
	Client int    `json:"client"` // its process id
	Server string `json:"server"` // a digest, as a command line may hold secrets
}

func digest(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

func openJournal(f Front, redactor *redact.Redactor, session, server string) (*journal, error) {
	path := filepath.Join(f.Program.Task.Grant.Home, "mcp", digest(f.Program.Path))
	if err := os.MkdirAll(filepath.Dir(path), core.PrivateDir); err != nil {
		return nil, err
	}
	j := &journal{
		Front: f, redactor: redactor, session: session, path: path + ".jsonl",
		lock: flock.New(path+".turn", flock.SetPermissions(core.PrivateFile)), presence: flock.New(path+".presence", flock.SetPermissions(core.PrivateFile)),
	}
	if err := j.locked(func() error { return j.join(origin{os.Getppid(), digest(f.Name + "\x00" + server)}) }); err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

func (j *journal) locked(do func() error) error {
	if err := j.lock.Lock(); err != nil {
		return err
	}
	return errors.Join(do(), j.lock.Unlock())
}

func (j *journal) join(own origin) (err error) {
	if j.alone() && !j.continues(own) {
		if err := os.Remove(j.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, core.PrivateFile); err != nil {
		return err
	}
	return errors.Join(j.presence.RLock(), j.write(journalLine{Origin: &own}))
}

// alone leaves the sessions under way, and reports whether there are none now.
func (j *journal) alone() bool {
	_ = j.presence.Unlock()
	free, _ := j.presence.TryLock()
	_ = j.presence.Unlock()
	return free
}

// continues reports whether the journal was left, just now, by a probe or by a session that broke off.
func (j *journal) continues(own origin) bool {
	if info, err := os.Stat(j.path); err != nil || j.Now().Sub(info.ModTime()) > restartTime {
		return false
	}
	past, err := j.read()
	return err == nil && !past.closed && past.origin.Server == own.Server && (past.origin.Client == own.Client || past.stage() <= handshaking)
}

type history struct {
	*collector
	origin origin
	closed bool
}

func (j *journal) read() (history, error) {
	past := history{collector: newCollector(j.Program, j.redactor)}
	file, err := os.Open(j.path)
	if err != nil {
		return past, err
	}
	defer file.Close()
	err = eachLineUpTo(2*maxMessageBytes, file, func(text string) error {
		var line journalLine
		switch torn := json.Unmarshal([]byte(text), &line, core.LenientJSON()) != nil; {
		case torn: // by a kill, before the message was passed on
		case line.Note != nil:
			past.add(*line.Note)
		case line.Origin != nil:
			past.origin = *line.Origin
		default:
			past.closed = past.closed || line.Closed
		}
		return nil //nolint:nilerr // a torn line is passed over
	})
	return past, err
}

// write starts with the line end, which a killed process may have left out.
func (j *journal) write(line journalLine) error {
	data, err := json.Marshal(line, core.LenientJSON())
	if err == nil {
		_, err = j.file.Write(append([]byte("\n"), data...))
	}
	return err
}

func (j *journal) add(n note) error {
	return j.locked(func() error { return j.write(journalLine{Note: &n}) })
}

func (j *journal) close() {
	_, _ = j.presence.Unlock(), j.file.Close()
}

func (j *journal) end(how ending) error {
	return j.locked(func() error {
		last := j.alone()
		past, err := j.read()
		if err != nil {
			return err
		}
		if how == serverLost {
			j.savePartial(past)
			return j.write(journalLine{}) // the time for a restart counts from now
		}
		own := past.session(j.session).stage
		// A probe leaves the saving to the real session, whether that is to come, under way or over.
		if own > noTraffic && (own == past.stage() || own == listing && last && !past.closed) {
			err = j.save(past, how)
		}
		if past.closed = past.closed || own > handshaking; past.closed && last {
			return errors.Join(err, j.file.Close(), os.Remove(j.path))
		}
		return errors.Join(err, j.write(journalLine{Closed: past.closed}))
	})
}

func (j *journal) save(past history, how ending) error {
	old := stageOfFile(j.Program.Path)
	switch {
	case how == abandoned && old > handshaking:
		j.savePartial(past)
		return core.Errorf(core.Transport, "the client left before %s had answered, so %s is as it was", j.Name, j.Program.Path).
			WithHint("let the client wait for its calls, or cancel them")
	case past.stage() < old:
		if past.stage() == listing {
			j.Warn("%s was not called, so %s is as it was; delete it to record a session with no calls", j.Name, j.Program.Path)
		}
		return nil
	}
	return cassette.Save(j.Program.Path, j.header(), j.redactor, past.write)
}

// savePartial keeps the calls of a session that does not become the cassette.
func (j *journal) savePartial(past history) {
	if past.stage() < calling {
		return
	}
	if partial, err := cassette.SavePartial(j.Program.Path, j.header(), j.redactor, past.write); err != nil {
		j.Warn("%v", err)
	} else {
		j.Warn("the unfinished recording is in %s", partial)
	}
}

func (j *journal) header() cassette.Header {
	header := j.Program.Header
	header.Command = []string{"dshkit", "cassette", "mcp", j.Name}
	return header
}

// stageOfFile says how much would be lost with the file. Whatever is not understood counts as work.
func stageOfFile(path string) (furthest stage) {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return noTraffic
	}
	_, err := cassette.Scan(path, func(line cassette.Line) error {
		e, err := decodeExchange(line)
		if err != nil {
			return err
		}
		if furthest = max(furthest, e.stage()); furthest == calling {
			return io.EOF // no need to read on
		}
		return nil
	})
	if err != nil {
		return calling
	}
	return furthest
}
