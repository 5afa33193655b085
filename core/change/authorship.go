package change

import (
	"context"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// authorship tells a run's own edits from those of other runs in the same folder.
//
// A run notes what changes during each write of a file tool and, if it has
// neighbours, during each command. It reports that to them, and leaves out of its
// change what their reports account for. What changes while commands of two runs
// are running belongs to both. A run that is alone makes no scan for any of this.
type authorship struct {
	scanned   snapshot // the last scan; nil stands for the tracker's start
	scannedIn period
	written   snapshot // the paths of file tools, as seen since that scan

	running   int      // commands
	periods   []period // in which there were any
	unscanned bool     // one has run since the last scan

	edits   map[string][]ownEdit
	inbox   inbox
	crowded bool // there has been a neighbour
	behind  bool // one may have written since the last scan began
}

// ownEdit is what happened to a path while the run was able to write it.
type ownEdit struct {
	difference
	first, last period // in which its two versions were read
	byTool      bool
}

func (e ownEdit) span() period { return period{e.first.From, e.last.To} }

func since(began time.Time) period { return period{began, time.Now()} }

func newAuthorship() *authorship {
	return &authorship{scannedIn: since(time.Now()), written: snapshot{}, edits: map[string][]ownEdit{}, inbox: inbox{claims: map[rawPath][]claim{}}}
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
			_ = os.Truncate(t.run.path(busyFile), 0)
		}
	}), nil
}

// beginWriting notes that from now on any change may be this run's.
func (t *Tracker) beginWriting() {
	a := t.author
	if a.running++; a.running == 1 {
		a.periods, a.unscanned = append(a.periods, period{From: time.Now()}), true
		_ = os.Truncate(t.run.path(busyFile), 1) // only neighbours miss it
	}
}

// neighbours also takes in their reports.
func (t *Tracker) neighbours() []string {
	a, runs := t.author, t.store.neighbours(t.run)
	if a.inbox.update(t.run.path(inboxFile)) || len(runs) > 0 {
		a.crowded, a.behind = true, true
	}
	return runs
}

// scanIfCrowded can fail without harm, since the next scan covers the same time.
func (t *Tracker) scanIfCrowded(ctx context.Context) {
	if t.neighbours(); t.author.behind {
		began := time.Now()
		if now, err := t.rescan(ctx); err == nil {
			t.author.behind = false
			t.noteScan(ctx, now, since(began))
		}
	}
}

func (t *Tracker) lastScan() snapshot {
	if t.author.scanned == nil {
		return t.start
	}
	return t.author.scanned
}

func (t *Tracker) noteScan(ctx context.Context, now snapshot, in period) {
	a := t.author
	if a.unscanned {
		earlier := maps.Clone(t.lastScan())
		earlier.overlay(a.written)
		t.store.awaitWrites(ctx, t.store.neighbours(t.run))
		t.noteEdits(compare(earlier, now), ownEdit{first: a.scannedIn, last: in})
	}
	a.scanned, a.scannedIn, a.written, a.unscanned = now, in, snapshot{}, a.running > 0
}

// noteEdits keeps and reports differences, each as an edit like the one given.
func (t *Tracker) noteEdits(differences []difference, edit ownEdit) {
	if len(differences) == 0 {
		return
	}
	r := report{period: edit.span(), ByTool: edit.byTool}
	runs := t.neighbours()
	for _, d := range differences {
		if edit.difference = d; !t.madeByOthers(edit) {
			t.author.edits[d.path] = append(t.author.edits[d.path], edit)
			r.Edits = append(r.Edits, transition{rawPath(t.scope.abs(d.path)), d.before.fingerprint(), d.after.fingerprint()})
		}
	}
	t.store.send(r, runs)
}

// writing saves paths, calls write, and counts what that does to them as this run's work.
func (t *Tracker) writing(ctx context.Context, paths []string, write func() error) error {
	lock, began := flock.New(t.run.path(busyFile)), time.Now()
	_ = lock.Lock() // only neighbours miss it
	defer lock.Close()
	before, err := t.touch(ctx, paths)
	if err != nil {
		return storeError(err)
	}
	a, looked := t.author, since(began)
	if a.unscanned {
		earlier := t.lastScan().filledFrom(before)
		for path := range before {
			if e, ok := a.written[path]; ok {
				earlier[path] = e
			}
		}
		t.noteEdits(compare(earlier, before), ownEdit{first: a.scannedIn, last: looked})
	}
	maps.Copy(a.written, before)

	err = write()
	if after, errLook := t.look(context.WithoutCancel(ctx), paths); errLook != nil {
		a.unscanned = true // so the next scan counts it
	} else {
		t.noteEdits(compare(before, after), ownEdit{first: looked, last: since(looked.To), byTool: true})
		maps.Copy(a.written, after)
	}
	return err
}
