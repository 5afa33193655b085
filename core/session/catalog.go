package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Catalog lists the sessions of both homes, subagents' too, the last updated first. A log that can be
// read in part is an Entry with Problems. Only logs that changed since the last call are opened.
func (h Homes) Catalog(ctx context.Context, scope Scope) ([]Entry, []Skipped, error) {
	started := time.Now()
	logs, skipped := h.logs(scope)
	readings, err := h.readAll(ctx, logs, started, scope == Scope{})
	if err != nil {
		return nil, nil, err
	}
	notes, err := h.readNotes()
	if err != nil {
		skipped = append(skipped, Skipped{h.notesPath(), err.Error()})
	}
	entries := make([]Entry, 0, len(logs))
	for i, log := range logs {
		if found := readings[i]; found.Refusal != "" {
			skipped = append(skipped, Skipped{log.path, found.Refusal})
		} else if scope.covers(found.Summary.Header) {
			entries = append(entries, log.entry(found.Summary, notes))
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return b.Updated().Compare(a.Updated()) })
	return entries, skipped, nil
}

func (l foundLog) entry(summary Summary, notes map[string]Notes) Entry {
	return Entry{Path: l.path, Source: l.source, Written: l.info.ModTime(), Size: l.info.Size(), Summary: summary, Notes: notes[summary.Header.ID]}
}

// readAll gives a reading of each log, from the cache where it can. If these are all the logs, the cache forgets any other.
func (h Homes) readAll(ctx context.Context, logs []foundLog, started time.Time, all bool) ([]*reading, error) {
	cached := h.loadCache()
	readings := make([]*reading, len(logs))
	var stale []foundLog
	var slots []**reading
	for i, log := range logs {
		if readings[i] = cached[log.path]; readings[i] == nil || readings[i].Identity != identityOf(log.info) {
			stale, slots = append(stale, log), append(slots, &readings[i])
		}
	}
	err := scan(ctx, stale, func(i int, r *Reader, err error) bool {
		summary, err := summarize(r, err)
		found := &reading{Path: stale[i].path, Identity: identityOf(stale[i].info), Summary: summary}
		if summary.Header.ID == "" {
			found.Refusal = err.Error()
		}
		_, systemFault := errors.AsType[*fs.PathError](err)
		found.fleeting = systemFault || !found.Identity.settled(started)
		*slots[i] = found
		return true
	})
	if err != nil {
		return nil, err
	}
	changed := all && len(cached) > len(logs)-len(stale) || slices.ContainsFunc(slots, func(slot **reading) bool { return !(*slot).fleeting })
	if changed {
		if all {
			clear(cached)
		}
		for _, found := range readings {
			cached[found.Path] = found
		}
		h.saveCache(cached)
	}
	return readings, nil
}

// Describe reads one log, wherever it lies. If the reading stops short, the Entry comes with the error.
func (h Homes) Describe(path string) (Entry, error) {
	summary, err := Summarize(path)
	if summary.Header.ID == "" {
		return Entry{}, err
	}
	entry, errEntry := h.entryAt(path, summary)
	return entry, cmp.Or(err, errEntry)
}

// DescribeChild is Describe for a subagent. Whatever keeps it from being read is among its Problems.
func (h Homes) DescribeChild(child Child) Entry {
	summary, err := summarize(openIn(child.Path, child.folder))
	if summary.Header.ID == "" {
		summary = Summary{Header: child.Header, Problems: []Problem{{Line: 1, What: err.Error()}}}
	}
	entry, _ := h.entryAt(child.Path, summary) // the parent's Entry reports unreadable notes
	return entry
}

func (h Homes) entryAt(path string, summary Summary) (entry Entry, err error) {
	log := foundLog{path: path}
	for source, root := range h.rootsBySource() {
		if sameFolder(filepath.Dir(filepath.Dir(filepath.Dir(path))), root) {
			log.source = source
		}
	}
	if log.info, err = os.Stat(path); err != nil {
		return Entry{Path: path, Summary: summary}, unreadable(path, err)
	}
	notes, err := h.readNotes()
	return log.entry(summary, notes), err
}
