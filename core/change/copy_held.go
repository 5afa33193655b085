package change

import (
	"context"
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"dshkit/core"
	"dshkit/core/tree"
)

// forWorkspace turns what happened in a private copy into what is to happen in
// the workspace. Ignored things that were not saved, such as build output, stay
// behind, and links point where they would there.
func (t *Tracker) forWorkspace(differences []difference) (kept []difference, err error) {
	for _, d := range differences {
		if isOutside(d.path) || t.unsaved(d) == Ignored {
			continue
		}
		for _, e := range []*entry{&d.before, &d.after} {
			if e.is(saved) && e.mode.Type() == fs.ModeSymlink {
				if err := t.pointBack(d.path, e); err != nil {
					return nil, err
				}
			}
		}
		kept = append(kept, d)
	}
	return kept, nil
}

// unsaved says why a difference cannot be made elsewhere. A folder above a file
// that a tool wrote can, although nobody listed it.
func (t *Tracker) unsaved(d difference) Omission {
	for _, e := range []entry{d.after, d.before} {
		if reason := e.gap(); reason != "" && (e.isFile() || !d.after.is(present) || !t.touched[d.path]) {
			return reason
		}
	}
	return ""
}

// pointBack undoes what copier.retarget did, or would have done, to a link.
func (t *Tracker) pointBack(path string, link *entry) error {
	data, err := t.run.content(*link)
	if err != nil {
		return err
	}
	c, original := t.copier()
	target, name := string(data), filepath.Join(original, path)
	if was, err := os.Readlink(name); err == nil && c.retarget(name, was) == target {
		target = was
	} else if rel, inside := within(c.dest, target); inside {
		target = filepath.Join(c.root, rel)
	}
	link.flags, link.size, link.hash = link.flags&^shared, int64(len(target)), sha256.Sum256([]byte(target))
	link.offset, err = t.run.own.put(link.hash, []byte(target))
	return err
}

// copier knows how the copy that t follows was made, and returns the workspace too.
func (t *Tracker) copier() (c *copier, workspace string) {
	workspace = string(t.run.header.HeldFor)
	root := tree.ProjectRoot(workspace)
	up, _ := filepath.Rel(workspace, root) // root is workspace or one of its parents
	return &copier{root: root, dest: filepath.Join(t.scope.dir, up)}, workspace
}

// Restore makes a held change again in the private copy that t follows, as the start of a new one.
func (t *Tracker) Restore(ctx context.Context, held *Stored) error {
	held, err := t.store.inState(held, Held)
	if err != nil {
		return err
	}
	detail, err := held.Detail()
	if err != nil {
		return err
	}
	p := newPlan(rawPath(t.dir), false)
	if _, err := p.take(held, detail.Files, Selection{}, nil); err != nil {
		return err
	}
	if err = p.check(); err == nil {
		err = t.restore(ctx, p)
	}
	if core.HasCode(err, core.Stale) || core.HasCode(err, core.Rejected) {
		return core.Errorf(core.AsError(err).Code, "cannot go on from the held change %s: %w", detail.ID, err).
			WithHint("it is still held; accept what fits with --file, and reject the rest")
	}
	return err
}

func (t *Tracker) restore(ctx context.Context, p *plan) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.open(ctx); err != nil {
		return err
	}
	c, workspace := t.copier()
	for path, edit := range p.edits {
		for _, v := range []*Version{edit.Before, edit.After} {
			if v != nil && v.isLink() {
				v.Data = []byte(c.retarget(filepath.Join(workspace, path), string(v.Data)))
			}
		}
	}
	t.private = p.private
	return t.moveExactly(ctx, p)
}

// moveExactly is Apply for a plan. The caller holds t.mu.
func (t *Tracker) moveExactly(ctx context.Context, p *plan) error {
	checked, edits, err := t.prepareApply(ctx, p)
	if err != nil {
		return err
	}
	return t.apply(ctx, checked, edits, func() error { return nil })
}

// HeldOf returns the changes that are held for a session, newest first.
func (s *Store) HeldOf(session string) ([]*Stored, error) {
	all, err := s.List("")
	return slices.DeleteFunc(all, func(stored *Stored) bool {
		return stored.record.Change.State != Held || stored.record.Origin.SessionID != session
	}), err
}
