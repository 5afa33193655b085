package change

import (
	"cmp"
	"encoding/hex"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"dshkit/core"
)

// Stored is a finished change in a store.
type Stored struct {
	record record
	pack   string
}

// OfSession returns a session's changes, by turn. A turn has none if it changed
// nothing, and also if its change was pruned or can no longer be read.
func (s *Store) OfSession(id string) map[int]*Stored {
	found := map[int]*Stored{}
	for _, name := range s.list(recordsDir) {
		var r record
		data, err := os.ReadFile(s.path(recordsDir, name, recordFile))
		if err == nil && json.Unmarshal(data, &r, core.LenientJSON()) == nil && r.Origin.SessionID == id {
			found[r.Origin.Turn] = &Stored{record: r, pack: s.path(recordsDir, name, packFile)}
		}
	}
	return found
}

// Whole reports whether the workspace was small enough for every change in it to be seen.
func (s *Stored) Whole() bool {
	return !slices.ContainsFunc(s.record.Change.NotCovered, func(gap Gap) bool { return gap.Reason == TooMany })
}

// Edits returns what happened to files and links, as Tracker.Step would have given it.
func (s *Stored) Edits() ([]Edit, error) {
	images, err := openPack(s.pack)
	if err != nil {
		return nil, err
	}
	defer images.close()

	var edits []Edit
	for _, pair := range s.record.Paths {
		edit := Edit{Path: string(pair.Path), Omitted: cmp.Or(pair.Omitted, pair.Before.gap(), pair.After.gap())}
		if edit.Before, err = pair.Before.version(images, edit.Omitted); err != nil {
			return nil, err
		}
		if edit.After, err = pair.After.version(images, edit.Omitted); err != nil {
			return nil, err
		}
		if edit.Before != nil || edit.After != nil {
			edits = append(edits, edit)
		}
	}
	return edits, nil
}

func (i *image) isFile() bool { return i != nil && !i.Mode.IsDir() }

func (i *image) gap() Omission {
	if !i.isFile() {
		return ""
	}
	return i.Gap
}

func (i *image) version(images *pack, omitted Omission) (v *Version, err error) {
	if !i.isFile() {
		return nil, nil
	}
	if v = (&Version{Mode: i.Mode}); omitted == "" {
		saved := entry{size: i.Size, offset: i.Offset}
		hash, _ := hex.DecodeString(i.SHA256) // a bad one matches no content
		copy(saved.hash[:], hash)
		v.Data, err = images.get(saved)
	}
	return v, err
}
