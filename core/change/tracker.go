package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"dshkit/core"
	"dshkit/core/tree"
)

// TrackOptions adjust a Tracker.
type TrackOptions struct {
	Vars    core.Vars        // locates the user's git settings
	Exclude []string         // absolute files and folders that are no part of any change
	Now     func() time.Time // dates the change; nil is the system's clock
	Origin  Origin           // names the run if it is killed
	HeldFor string           // the workspace of which the tracker follows a private copy; its change is then a held one
	Keep    Retention        // what Finish prunes the store to; zero leaves that to others
}

// Origin names the run that made a change.
type Origin struct {
	SessionID string `json:"sessionId"`
	Turn      int    `json:"turn"`
	RunStatus string `json:"runStatus"`

	Command []string `json:"command,omitempty"` // of a capture
	From    string   `json:"from,omitempty"`    // where a run in a task's worktree was started
	Verify  *Verify  `json:"verify,omitzero"`
}

// Tracker follows the files of one run. It is safe for concurrent use.
type Tracker struct {
	store *Store
	dir   string
	opts  TrackOptions

	deciding bool             // it carries out an undo or accept
	moved    map[rawPath]move // by that
	private  map[string]bool  // not to be shown, whatever the ignore rules now say

	mu      sync.Mutex
	working *flock.Flock // from Begin to Close
	run     *run         // nil until something may be written
	scope   scope
	start   snapshot // each path as it was first seen
	last    snapshot // as of the last Step
	touched map[string]bool
	author  *authorship
	unclear error // why the last scan could not tell what is ignored
}

// Track returns a tracker for the workspace at dir. It touches nothing yet.
func (s *Store) Track(dir string, opts TrackOptions) *Tracker {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Tracker{store: s, dir: dir, opts: opts}
}

func (t *Tracker) open(ctx context.Context) (err error) {
	if t.run != nil {
		return nil
	}
	t.scope = newScope(t.dir, append(slices.Clone(t.opts.Exclude), t.store.home))
	t.store.With(t.opts.Vars).mend(ctx, t.scope.dir, t.opts.Now)
	header := manifestHeader{
		Dir: rawPath(t.scope.dir), Started: t.opts.Now(), Head: headOf(t.scope.dir),
		Origin: t.opts.Origin, Within: strings.Fields(t.opts.Vars.Get(captureVariable)), Deciding: t.deciding,
	}
	if t.opts.HeldFor != "" {
		header.HeldFor = rawPath(tree.Resolve(t.opts.HeldFor))
	}
	for _, name := range t.scope.exclude {
		header.Exclude = append(header.Exclude, rawPath(name))
	}
	if t.run, err = t.store.newRun(header); err != nil {
		return storeError(err)
	}
	t.start, t.last, t.touched, t.author = snapshot{}, snapshot{}, map[string]bool{}, newAuthorship()
	return nil
}

// captureVariable lists the captures that a process runs in, so that its runs do not count them as other runs.
const captureVariable = "DSHKIT_CAPTURES"

// Enclose returns the environment for a program whose change the tracker follows. Cover comes first.
func (t *Tracker) Enclose(vars core.Vars) core.Vars {
	t.mu.Lock()
	defer t.mu.Unlock()
	return vars.With(captureVariable + "=" + strings.TrimSpace(vars.Get(captureVariable)+" "+t.run.id))
}

func storeError(err error) error {
	if err == nil || core.HasCode(err, core.TooLarge) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return core.Errorf(core.IO, "cannot save the state of the workspace: %w", err).
		WithHint("check that DSHKIT_HOME is writable and its disk has room")
}

func headOf(dir string) tree.Head {
	if repo, ok := tree.RepoAt(tree.ProjectRoot(dir)); ok {
		return repo.Head()
	}
	return tree.Head{}
}

// Step returns what happened to files and links since the last Step, or since
// the start, sorted by path. Until Cover is called it sees only touched paths.
func (t *Tracker) Step(ctx context.Context) ([]Edit, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.run == nil {
		return nil, nil
	}
	now, err := t.rescan(ctx)
	if err != nil {
		return nil, storeError(err)
	}
	var edits []Edit
	for _, d := range compare(t.last, now) {
		if !d.hasFile() {
			continue
		}
		edit, err := t.edit(d)
		if err != nil {
			return nil, fmt.Errorf("read the saved %s: %w", d.path, err)
		}
		edits = append(edits, edit)
	}
	t.last = now
	return edits, nil
}

func (t *Tracker) scanner(earlier snapshot) *scanner {
	return &scanner{
		scope: t.scope, limits: t.store.limits, rules: tree.Open(t.scope.dir, t.opts.Vars),
		now: time.Now(), earlier: earlier, touched: t.touched, found: snapshot{},
	}
}

// rescan looks again at all that the tracker follows.
func (t *Tracker) rescan(ctx context.Context) (snapshot, error) {
	scan := t.scanner(t.last)
	scan.start = t.start
	if t.run.shared != nil {
		if err := scan.walk(ctx); err != nil {
			return nil, err
		}
	}
	for path := range t.touched {
		scan.look(path)
	}
	t.unclear = scan.rules.Err()
	walk := t.store.limits.walk
	return scan.found, scan.save(ctx, t.run.own, 0, min(walk, 4*walk-t.run.own.size))
}

// edit gives a difference between files with its content, if that may be shown.
func (t *Tracker) edit(d difference) (Edit, error) {
	edit := Edit{Path: d.path, Omitted: t.omission(d)}
	version := func(e entry) (v *Version, err error) {
		if e.isFile() {
			if v = (&Version{Mode: e.mode}); edit.Omitted == "" {
				v.Data, err = t.run.content(e)
			}
		}
		return v, err
	}
	var errBefore, errAfter error
	edit.Before, errBefore = version(d.before)
	edit.After, errAfter = version(d.after)
	return edit, errors.Join(errBefore, errAfter)
}

// omission keeps a file private that was ignored at the start, even if the rules have changed.
func (t *Tracker) omission(d difference) Omission {
	for _, e := range []entry{d.before, d.after, t.start[d.path]} {
		if e.isFile() && (e.is(ignored) || t.private[d.path]) {
			return Ignored
		}
	}
	switch {
	case isOutside(d.path):
		return Outside
	case d.before.isFile() && !d.before.is(saved):
		return d.before.gap()
	case d.after.isFile():
		return d.after.gap()
	}
	return ""
}

// Finish stores and returns the difference between the start and now. It is nil
// if nothing changed, unless the workspace was too big to tell. After an error
// the before-images stay in the store, as after a kill.
func (t *Tracker) Finish(ctx context.Context, origin Origin) (*Change, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.run == nil {
		return nil, nil
	}
	change, err := t.record(ctx, record{Origin: origin})
	grown := t.run.grown + t.store.measureOne(recordsDir, t.run.id).size
	_ = t.end(err != nil) // what is left behind is cleared by the next run here
	if err == nil && (t.opts.Keep.MaxAge != 0 || t.opts.Keep.MaxBytes != 0) {
		t.store.PruneIfDue(ctx, t.opts.Keep, grown)
	}
	return change, storeError(err)
}

// Close releases the tracker. What was not finished is forgotten.
func (t *Tracker) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.leave()
	if t.run == nil {
		return nil
	}
	return t.end(false)
}

func (t *Tracker) end(keep bool) error {
	r := t.run
	t.run, t.start, t.last, t.touched, t.author = nil, nil, nil, nil, nil
	if keep || exists(r.path(journalFile)) {
		return r.release()
	}
	return r.remove()
}
