package change

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"dshkit/core"
)

// authorship tells a run's own edits from those of other runs in the same folder.
//
// A run notes what changes during each write of a file tool and, if it has
// neighbours, during each command. It reports that to them, and leaves out of its
// change what their reports account for. What changes while commands of two runs
// are running belongs to both. A run that is alone makes no scan for any of this.
type authorship struct {
	scanned   snapshot // the last scan; nil stands for the tracker's start
	scannedAt time.Time
	written   snapshot // the paths of file tools, as seen since that scan

	running   int      // commands
	periods   []period // in which there were any
	unscanned bool     // one has run since the last scan

	edits   map[string][]ownEdit
	inbox   inbox
	crowded bool // there has been a neighbour
}

// ownEdit is what happened to a path while the run was able to write it.
type ownEdit struct {
	difference
	period
	byTool bool
}

func newAuthorship() *authorship {
	return &authorship{scannedAt: time.Now(), written: snapshot{}, edits: map[string][]ownEdit{}, inbox: inbox{claims: map[rawPath][]claim{}}}
}

// BeginCommand is Cover for a program that can write only until end is called.
func (t *Tracker) BeginCommand(ctx context.Context) (end func(), err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.coverOnce(ctx); err != nil {
		return nil, err
	}
	a := t.author
	if a.running == 0 {
		t.scanIfCrowded(ctx)
	}
	t.beginWriting()
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if a.running--; a.running == 0 && a == t.author {
			a.periods[len(a.periods)-1].To = time.Now()
			t.scanIfCrowded(ctx)
			_ = os.Remove(t.run.path(commandFile))
		}
	}), nil
}

// beginWriting notes that from now on any change may be this run's.
func (t *Tracker) beginWriting() {
	a := t.author
	if a.running++; a.running == 1 {
		a.periods, a.unscanned = append(a.periods, period{From: time.Now()}), true
		_ = os.WriteFile(t.run.path(commandFile), nil, core.PrivateFile) // only neighbours miss it
	}
}

// neighbours also takes in their reports, and says whether any run may have written since it was last called.
func (t *Tracker) neighbours() (runs []string, active bool) {
	runs = t.store.neighbours(t.run)
	active = t.author.inbox.update(t.run.path(inboxFile)) || len(runs) > 0
	t.author.crowded = t.author.crowded || active
	return runs, active
}

// scanIfCrowded can fail without harm, since the next scan covers the same time.
func (t *Tracker) scanIfCrowded(ctx context.Context) {
	if _, active := t.neighbours(); active {
		began := time.Now()
		if now, err := t.rescan(ctx); err == nil {
			t.noteScan(now, began)
		}
	}
}

func (t *Tracker) lastScan() snapshot {
	if t.author.scanned == nil {
		return t.start
	}
	return t.author.scanned
}

func (t *Tracker) noteScan(now snapshot, began time.Time) {
	a := t.author
	if a.unscanned {
		earlier := maps.Clone(t.lastScan())
		earlier.overlay(a.written)
		t.noteEdits(compare(earlier, now), a.scannedAt, false)
	}
	a.scanned, a.scannedAt, a.written, a.unscanned = now, began, snapshot{}, a.running > 0
}

// noteEdits keeps and reports what has changed since a time.
func (t *Tracker) noteEdits(differences []difference, since time.Time, byTool bool) {
	if len(differences) == 0 {
		return
	}
	r := report{period: period{since, time.Now()}, ByTool: byTool}
	runs, _ := t.neighbours()
	for _, d := range differences {
		if edit := (ownEdit{d, r.period, byTool}); !t.madeByOthers(edit) {
			t.author.edits[d.path] = append(t.author.edits[d.path], edit)
			r.Edits = append(r.Edits, transition{rawPath(t.scope.abs(d.path)), d.before.fingerprint(), d.after.fingerprint()})
		}
	}
	t.store.send(r, runs)
}

// writing saves paths, calls write, and counts what that does to them as this run's work.
func (t *Tracker) writing(ctx context.Context, paths []string, write func() error) error {
	lock, began := flock.New(t.run.path(writingFile)), time.Now()
	_ = lock.Lock() // only neighbours miss it
	defer lock.Close()
	before, err := t.touch(ctx, paths)
	if err != nil {
		return storeError(err)
	}
	a := t.author
	if a.unscanned {
		earlier := t.lastScan().filledFrom(before)
		for path := range before {
			if e, ok := a.written[path]; ok {
				earlier[path] = e
			}
		}
		t.noteEdits(compare(earlier, before), a.scannedAt, false)
	}
	maps.Copy(a.written, before)

	err = write()
	if after, errLook := t.look(context.WithoutCancel(ctx), paths); errLook != nil {
		a.unscanned = true // so the next scan counts it
	} else {
		t.noteEdits(compare(before, after), began, true)
		maps.Copy(a.written, after)
	}
	return err
}

// claimsOn lists what other runs reported of an edit's path while it was made.
func (t *Tracker) claimsOn(edit ownEdit) []claim {
	claims := slices.Clone(t.author.inbox.claims[rawPath(t.scope.abs(edit.path))])
	return slices.DeleteFunc(claims, func(c claim) bool { return edit.byTool || !c.overlaps(edit.period) })
}

// madeByOthers reports whether edits that cannot be this run's lead from one end of an edit to the other.
func (t *Tracker) madeByOthers(edit ownEdit) bool {
	claims := t.claimsOn(edit)
	if len(claims) == 0 {
		return false
	}
	version, last := edit.before.fingerprint(), edit.after.fingerprint()
	for _, c := range claims {
		if c.Before == version && (c.byTool || !slices.ContainsFunc(t.author.periods, c.overlaps)) {
			if version = c.After; version == last {
				return true
			}
		}
	}
	return false
}

// ownDifferences gives the run's change, from its last scan.
func (t *Tracker) ownDifferences(ctx context.Context, now snapshot, began time.Time) []difference {
	a := t.author
	runs, _ := t.neighbours()
	if !a.crowded {
		return compare(t.start, now)
	}
	t.store.awaitWrites(ctx, runs)
	unreported := t.store.runningCommands(runs)
	a.inbox.update(t.run.path(inboxFile))
	t.noteScan(now, began)

	var found []difference
	for path, edits := range a.edits {
		edits = slices.DeleteFunc(edits, t.madeByOthers)
		if a.edits[path] = edits; len(edits) == 0 {
			continue
		}
		d := difference{path: path, before: edits[0].before, after: edits[len(edits)-1].after}
		d.shared = d.hasFile() && (!unbroken(edits) || slices.ContainsFunc(edits, func(edit ownEdit) bool { return t.inDoubt(edit, unreported) }))
		if !d.before.same(d.after) {
			found = append(found, d)
		}
	}
	slices.SortFunc(found, func(a, b difference) int { return strings.Compare(a.path, b.path) })
	return found
}

// inDoubt reports whether another run may have had a part in an edit.
func (t *Tracker) inDoubt(edit ownEdit, unreported []period) bool {
	inside := func(c claim) bool {
		return c.After != edit.before.fingerprint() && c.Before != edit.after.fingerprint()
	}
	return !edit.byTool && slices.ContainsFunc(unreported, edit.overlaps) || slices.ContainsFunc(t.claimsOn(edit), inside)
}

// unbroken reports whether each edit starts from what the one before it left.
func unbroken(edits []ownEdit) bool {
	for i := 1; i < len(edits); i++ {
		if !edits[i-1].after.same(edits[i].before) {
			return false
		}
	}
	return true
}

// byToolsAlone reports whether the run's file tools made all of a difference.
func (a *authorship) byToolsAlone(d difference) bool {
	edits := a.edits[d.path]
	return len(edits) > 0 && unbroken(edits) && edits[0].before.same(d.before) && edits[len(edits)-1].after.same(d.after) &&
		!slices.ContainsFunc(edits, func(edit ownEdit) bool { return !edit.byTool })
}
