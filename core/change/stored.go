package change

import (
	"cmp"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/tree"
)

// Stored is a finished change in a store.
type Stored struct {
	record record
	pack   string
}

func (s *Store) load(id string) (*Stored, error) {
	stored := &Stored{pack: s.path(recordsDir, id, packFile)}
	data, err := os.ReadFile(s.path(recordsDir, id, recordFile))
	if err == nil {
		err = json.Unmarshal(data, &stored.record, core.LenientJSON())
	}
	if isAbsent(err) {
		return nil, noSuchChange(id)
	} else if err != nil {
		return nil, core.Errorf(core.IO, "the record of change %s cannot be read: %w", id, err).
			WithHint("the content of its files is in %s", stored.pack)
	}
	return stored, nil
}

func noSuchChange(id string) error {
	return core.Errorf(core.NotFound, "there is no change %s", id).WithHint("`dshkit review list --all` lists those that are kept")
}

// List returns the changes made in dir, or all for "", newest first. It passes over records that cannot be read.
func (s *Store) List(dir string) ([]*Stored, error) {
	entries, err := os.ReadDir(s.path(recordsDir))
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	var found []*Stored
	for _, entry := range entries {
		if stored, err := s.load(entry.Name()); err == nil && (dir == "" || stored.belongsTo(dir)) {
			found = append(found, stored)
		}
	}
	slices.SortStableFunc(found, newestFirst)
	return found, nil
}

// Nearest keeps the changes made in dir or, if there are none, in the nearest folder above it in its repository.
func Nearest(all []*Stored, dir string) []*Stored {
	dir = tree.Resolve(dir)
	for root := tree.ProjectRoot(dir); ; dir = filepath.Dir(dir) {
		here := slices.DeleteFunc(slices.Clone(all), func(s *Stored) bool { return !s.belongsTo(dir) })
		if len(here) > 0 || len(dir) <= len(root) {
			return here
		}
	}
}

func (s *Stored) belongsTo(dir string) bool {
	return dir == string(s.record.Dir) || dir == s.record.Origin.From
}

func newestFirst(a, b *Stored) int { return b.record.Ended.Compare(a.record.Ended) }

// Find returns the change with an id, or with a prefix that no other has.
func (s *Store) Find(id string) (*Stored, error) {
	ids := slices.DeleteFunc(s.list(recordsDir), func(name string) bool { return id == "" || !strings.HasPrefix(name, id) })
	switch len(ids) {
	case 0:
		return nil, noSuchChange(id)
	case 1:
		return s.load(ids[0])
	}
	return nil, core.Errorf(core.Usage, "%d changes start with %s", len(ids), id).WithHint("give more of the id")
}

// OfSession returns a session's changes, by turn. A turn has none if it changed
// nothing, and also if its change was pruned, accepted in parts or can no longer be read.
func (s *Store) OfSession(id string) map[int]*Stored {
	all, _ := s.List("")
	found, counts := map[int]*Stored{}, map[int]int{}
	for _, stored := range all {
		if origin := stored.record.Origin; origin.SessionID == id {
			if counts[origin.Turn]++; counts[origin.Turn] == 1 {
				found[origin.Turn] = stored
			} else {
				delete(found, origin.Turn)
			}
		}
	}
	return found
}

// Whole reports whether the workspace was small enough for every change in it to be seen.
func (s *Stored) Whole() bool { return s.record.isWhole() }

// Edits returns what happened to files and links, as Tracker.Step would have given it.
func (s *Stored) Edits() ([]Edit, error) {
	images, err := readPack(s.pack)
	if err != nil {
		return nil, err
	}
	defer images.close()

	var edits []Edit
	for _, pair := range s.record.Paths {
		if pair.hasFile() {
			edit, err := pair.edit(images, cmp.Or(pair.Omitted, pair.Before.gap(), pair.After.gap()))
			if err != nil {
				return nil, err
			}
			edits = append(edits, edit)
		}
	}
	return edits, nil
}

func (p pathPair) hasFile() bool { return p.Before.isFile() || p.After.isFile() }

func (p pathPair) edit(images *pack, omitted Omission) (edit Edit, err error) {
	edit = Edit{Path: string(p.Path), Omitted: omitted}
	if edit.Before, err = p.Before.version(images, omitted); err == nil {
		edit.After, err = p.After.version(images, omitted)
	}
	return edit, err
}

func (i *image) isFile() bool   { return i != nil && !i.Mode.IsDir() }
func (i *image) isFolder() bool { return i != nil && i.Mode.IsDir() }

func (i *image) same(other *image) bool {
	if i == nil || other == nil {
		return i == other
	}
	return i.Mode == other.Mode && i.SHA256 == other.SHA256
}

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
