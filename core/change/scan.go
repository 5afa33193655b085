package change

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"dshkit/core/tree"
)

// scanner takes one snapshot. It first looks at names and stamps, and then reads
// only the files that an earlier snapshot does not vouch for.
type scanner struct {
	scope   scope
	limits  limits
	rules   *tree.Tree
	now     time.Time
	earlier snapshot
	start   snapshot        // of the run, whose folders are listed again whatever the rules now say
	touched map[string]bool // read whatever the limits on a walk

	found      snapshot
	asBefore   []string // files that a walk has found as they are in earlier, and not yet added to found
	unread     []string
	unreadSize int64
	batch      []sighting // of the folder at hand
	reused     int64      // the size of the content that earlier vouches for
	buffer     bytes.Buffer
}

// walk lists the workspace breadth first, so that the limit on entries cuts off
// its depths and not the end of the alphabet.
func (s *scanner) walk(ctx context.Context) error {
	info, err := lstat(s.scope.dir)
	if s.found["."] = (entry{}); info == nil {
		return err
	}
	root := newEntry(info, s.now)
	if s.found["."] = root; s.scope.inside["."] || !info.IsDir() {
		return nil
	}
	for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
		if err := ctx.Err(); err != nil {
			return err
		}
		queue = append(queue, s.add(queue[0], s.list(queue[0]))...)
	}
	s.addUnchanged()
	return nil
}

// addUnchanged completes found. To copy the earlier snapshot and take out what has gone is quicker than to add each file.
func (s *scanner) addUnchanged() {
	if len(s.asBefore) == 0 {
		return
	}
	all := maps.Clone(s.earlier)
	maps.Copy(all, s.found)
	if len(all) > len(s.found)+len(s.asBefore) {
		unchanged := make(map[string]bool, len(s.asBefore))
		for _, path := range s.asBefore {
			unchanged[path] = true
		}
		maps.DeleteFunc(all, func(path string, _ entry) bool {
			_, found := s.found[path]
			return !found && !unchanged[path]
		})
	}
	s.found = all
}

// list returns what is in a folder, or notes why it stays unlisted.
func (s *scanner) list(path string) []fs.FileInfo {
	folder, first := s.found[path], s.start[path]
	limit, listedBefore := s.limits.entries, first.mode.IsDir() && !first.is(unlisted)
	if s.start != nil {
		limit *= 2 // room for what the run adds
	}
	var infos []fs.FileInfo
	switch room := limit - len(s.found) - len(s.asBefore); {
	case folder.is(excluded), folder.is(ignored) && !listedBefore:
	case first.mode.IsDir() && !listedBefore: // there is nothing to compare with
		folder.flags |= first.flags & (ignored | unreadable | tooMany)
	case room <= 0 && !listedBefore:
		folder.flags |= tooMany
	default:
		if listedBefore {
			room = limit
		}
		switch all, err := readFolder(s.scope.abs(path), room); {
		case err != nil:
			folder.flags |= unreadable
		case len(all) > room:
			folder.flags |= tooMany
		default:
			infos, folder.flags = all, folder.flags&^unlisted
		}
	}
	s.found[path] = folder
	return infos
}

// sighting is a path as it is now, and as the earlier snapshot has it.
type sighting struct {
	path     string
	now, old entry
}

// add takes in the entries of a folder, and returns the folders among them.
func (s *scanner) add(parent string, infos []fs.FileInfo) (folders []string) {
	if len(infos) == 0 {
		return nil
	}
	rules, prefix := s.rules.In(parent), strings.TrimPrefix(parent+"/", "./")
	s.batch = s.batch[:0]
	for _, info := range infos {
		e, name := newEntry(info, s.now), info.Name()
		if !e.is(present) {
			continue
		}
		path := prefix + name
		if tree.IsVCS(name) || isTemp(name) || s.scope.inside[path] {
			e.flags |= excluded
		}
		if rules.Ignores(name, e.mode.IsDir()) {
			e.flags |= ignored
		}
		if s.batch = append(s.batch, sighting{path: path, now: e}); e.mode.IsDir() {
			folders = append(folders, path)
		}
	}
	// In a loop of their own, the lookups in a large map wait for memory together.
	for i := range s.batch {
		s.batch[i].old = s.earlier[s.batch[i].path]
	}
	for _, seen := range s.batch {
		if e, asBefore := s.complete(seen); asBefore {
			s.asBefore = append(s.asBefore, seen.path)
		} else {
			s.found[seen.path] = e
		}
	}
	return folders
}

// look adds a single path, which may be ignored or outside the workspace.
func (s *scanner) look(path string) {
	if _, seen := s.found[path]; seen {
		return
	}
	var info fs.FileInfo
	var blocker string
	var err error
	if isOutside(path) {
		info, err = lstat(s.scope.abs(path))
	} else {
		info, blocker, err = lstatBelow(s.scope.dir, path)
	}
	switch {
	case err != nil:
		s.found[path] = entry{flags: present | unreadable}
	case info == nil || blocker != "":
		s.found[path] = entry{}
	default:
		e := newEntry(info, s.now)
		if s.rules.Ignored(path, e.mode.IsDir()) {
			e.flags |= ignored
		}
		s.found[path], _ = s.complete(sighting{path, e, s.earlier[path]})
	}
}

// complete adds what the earlier snapshot says of an entry, or else lists it as unread.
func (s *scanner) complete(seen sighting) (_ entry, asBefore bool) {
	path, e, old := seen.path, seen.now, seen.old
	if !e.isFile() || e.is(excluded) {
		return e, false
	}
	// What a run's first walk passed over need not be tried at each later one.
	settled := old.is(saved|cassette) || s.start != nil && !s.touched[path] && !old.is(unreadable)
	if !settled || old.is(racy) || !e.sameStat(old) {
		s.unread, s.unreadSize = append(s.unread, path), s.unreadSize+e.size
		return e, false
	}
	if e = e.withContent(old); e.is(saved) {
		s.reused += e.size
	}
	return e, e == old
}

// save reads the new content into a pack. If there is more than budget, the smallest files go first.
func (s *scanner) save(ctx context.Context, into *pack, mark flags, budget int64) error {
	if s.unreadSize > budget {
		slices.SortFunc(s.unread, func(a, b string) int {
			return cmp.Or(cmp.Compare(s.found[a].size, s.found[b].size), strings.Compare(a, b))
		})
	}
	for _, path := range s.unread {
		e, limit := s.found[path], s.limits.file
		if !s.touched[path] {
			if limit = min(limit, budget); e.is(ignored) {
				limit = min(limit, s.limits.ignoredFile)
			}
		}
		e, err := s.saveFile(path, e, e.size <= limit, into, mark)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if s.found[path] = e; e.is(saved) {
			budget -= e.size
		}
	}
	return nil
}

func (s *scanner) saveFile(path string, e entry, fits bool, into *pack, mark flags) (entry, error) {
	size := e.size
	if !fits {
		if size = tree.CassetteHead; !strings.HasSuffix(path, ".jsonl") {
			return e, nil
		}
	}
	switch err := readContent(&s.buffer, s.scope.abs(path), e.mode, size); {
	case isAbsent(err):
		return entry{}, nil
	case err != nil:
		e.flags |= unreadable
	case tree.IsCassette(path, s.buffer.Bytes()):
		e.flags |= cassette
	case fits:
		e.size, e.hash = int64(s.buffer.Len()), sha256.Sum256(s.buffer.Bytes())
		if old := s.earlier[path]; old.is(saved) && old.hash == e.hash {
			return e.withContent(old), nil
		}
		e.flags |= saved | mark
		e.offset, err = into.put(e.hash, s.buffer.Bytes())
		return e, err
	}
	return e, nil
}

// readFolder describes a folder's entries. Of more than limit, it gives one too many. One that has gone is empty.
func readFolder(name string, limit int) ([]fs.FileInfo, error) {
	folder, err := os.OpenFile(name, readFlags, 0)
	if isAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer folder.Close()
	infos, err := folder.Readdir(limit + 1)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return infos, err
}
