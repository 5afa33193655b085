package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"dshkit/core"
	"dshkit/core/redact"
)

const maxNotes = 64 << 20

// Notes are what the user has said about a session. They live in dshkit's home, under the session's id.
type Notes struct {
	Title    string `json:"title,omitzero"`
	Pinned   bool   `json:"pinned,omitzero"`
	Archived bool   `json:"archived,omitzero"`
}

func (n Notes) titleOr(logged Title, secrets *redact.Redactor) string {
	return cmp.Or(secrets.Text(n.Title), logged.Redacted(secrets))
}

// Annotate changes the notes on the session whose log is at path, and returns it as it then is.
func (h Homes) Annotate(ctx context.Context, path string, edit func(*Notes)) (Entry, error) {
	entry, err := h.Describe(path)
	if entry.Path == "" {
		return entry, err
	}
	err = h.editNotes(ctx, func(all map[string]Notes) error {
		if _, err := os.Stat(path); err != nil { // it was pruned meanwhile
			return unreadable(path, err)
		}
		entry.Notes = all[entry.Header.ID]
		edit(&entry.Notes)
		all[entry.Header.ID] = entry.Notes
		return nil
	})
	return entry, err
}

// NotesOn returns what the user has said about a session.
func (h Homes) NotesOn(id string) (Notes, error) {
	all, err := h.readNotes()
	return all[id], err
}

func (h Homes) notesPath() string { return filepath.Join(h.Own, "notes.json") }

func (h Homes) readNotes() (map[string]Notes, error) {
	var all map[string]Notes
	data, err := core.ReadFoundAt(h.notesPath(), maxNotes)
	if h.Own == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(core.DecodeText(data)), &all)
	}
	if err != nil {
		return nil, core.Errorf(core.IO, "cannot read the notes in %s: %w", h.notesPath(), err).
			WithHint("mend that file, or remove it to lose all titles, pins and archive marks")
	}
	return all, nil
}

// editNotes runs edit while no other process can, and saves what it changed even if it then failed.
func (h Homes) editNotes(ctx context.Context, edit func(map[string]Notes) error) error {
	cannotSave := func(err error) error {
		return core.Errorf(core.IO, "cannot write the notes in %s: %w", h.Own, err).WithHint("point DSHKIT_HOME at a folder that you may write")
	}
	if err := os.MkdirAll(h.Own, core.PrivateDir); err != nil {
		return cannotSave(err)
	}
	lock := flock.New(filepath.Join(h.Own, "notes.lock"), flock.SetPermissions(core.PrivateFile))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return cmp.Or(context.Cause(ctx), cannotSave(err))
	}
	before, err := h.readNotes()
	if err != nil {
		return err
	}
	after := map[string]Notes{}
	maps.Copy(after, before)
	errEdit := edit(after)
	maps.DeleteFunc(after, func(_ string, notes Notes) bool { return notes == Notes{} })
	if maps.Equal(before, after) {
		return errEdit
	}
	data, err := json.Marshal(after, core.LenientJSON(), jsontext.WithIndent("  "))
	if err == nil {
		err = core.WriteFile(h.notesPath(), core.PrivateFile, append(data, '\n'))
	}
	if err != nil {
		return cannotSave(err)
	}
	return errEdit
}
