package change

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"dshkit/core/tree"
)

// Proposal is what one call has done to a private copy. It then either lands in
// the workspace or is rolled back.
type Proposal struct {
	Files      []FileDetail // all that would land, with content even if it is ignored
	Effect     []Edit       // the same, as Tracker.Step gives it
	NotCovered []Gap        // what cannot be saved, and so would stay in the copy

	copy        *PrivateCopy
	tracker     *Tracker
	edits       []Edit
	differences []difference
}

// Propose takes a step of the tracker that follows the copy.
func (c *PrivateCopy) Propose(ctx context.Context, t *Tracker) (*Proposal, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &Proposal{copy: c, tracker: t}
	if t.run == nil {
		return p, nil
	}
	now, err := t.rescan(ctx)
	if err != nil {
		return nil, storeError(err)
	}
	p.differences = slices.DeleteFunc(compare(t.last, now), func(d difference) bool { return isOutside(d.path) })
	for _, d := range p.differences {
		if err := p.add(d); err != nil {
			return nil, storeError(err)
		}
	}
	if t.run.shared != nil {
		p.NotCovered = append(p.NotCovered, slices.DeleteFunc(gaps(now), func(gap Gap) bool { return gap.Reason != TooMany })...)
	}
	p.Files, t.last = append(Describe(p.edits), p.folders()...), now
	return p, nil
}

func (p *Proposal) add(d difference) error {
	if reason := p.gap(d); reason != "" {
		p.NotCovered = append(p.NotCovered, Gap{Path: d.path, Reason: reason})
		return nil
	}
	if !d.hasFile() {
		return nil
	}
	shown, err := p.tracker.edit(d)
	if err != nil {
		return err
	}
	whole := shown
	if shown.Omitted != "" {
		whole.Omitted = ""
		var errBefore, errAfter error
		whole.Before, errBefore = p.version(d.before)
		whole.After, errAfter = p.version(d.after)
		err = errors.Join(errBefore, errAfter)
	}
	p.Effect, p.edits = append(p.Effect, shown), append(p.edits, whole)
	return err
}

// gap says why a difference cannot land. The folders above a file that a tool wrote are no gap, although nobody listed them.
func (p *Proposal) gap(d difference) Omission {
	for _, e := range []entry{d.after, d.before} {
		if reason := e.gap(); reason != "" && !(e.mode.IsDir() && d.after.is(present) && p.tracker.touched[d.path]) {
			return reason
		}
	}
	return ""
}

func (p *Proposal) version(e entry) (*Version, error) {
	if !e.isFile() {
		return nil, nil
	}
	data, err := p.tracker.run.content(e)
	return &Version{Mode: e.mode, Data: data}, err
}

// folders lists the changes to folders that no change below them implies.
func (p *Proposal) folders() (files []FileDetail) {
	implied := map[string]bool{}
	for _, d := range p.differences {
		implied[parentOf(d.path)] = true
	}
	for _, d := range p.differences {
		folder := File{Path: d.path, Status: Modified, Folder: true, Restorable: true}
		if !d.before.is(present) {
			folder.Status = Added
		} else if !d.after.is(present) {
			folder.Status = Deleted
		}
		if !d.hasFile() && p.gap(d) == "" && (folder.Status == Modified || !implied[d.path]) {
			files = append(files, FileDetail{File: folder})
		}
	}
	return files
}

// Land applies the proposal through the workspace's tracker, or touches nothing.
func (p *Proposal) Land(ctx context.Context, workspace *Tracker) error {
	if err := workspace.Apply(ctx, p.edits); err != nil {
		return err
	}
	// Apply knows only files: it makes no empty folder, and removes those that it empties.
	folders := map[string]fs.FileInfo{}
	for _, d := range p.differences {
		if p.gap(d) != "" {
			continue
		}
		for _, path := range append(slices.Collect(parents(d.path)), d.path) {
			info, blocker, _ := lstatBelow(p.copy.Dir, path)
			there, _, _ := lstatBelow(tree.Resolve(workspace.dir), path)
			if isDir := info != nil && blocker == "" && info.IsDir(); path != d.path && isDir && there == nil || path == d.path && d.after.mode.IsDir() {
				folders[path] = info
			} else if path == d.path && d.before.mode.IsDir() && !d.after.is(present) {
				folders[path] = nil
			}
		}
	}
	return workspace.setFolders(context.WithoutCancel(ctx), folders)
}

// setFolders makes each folder as described, and for nil removes it if it is empty. A file at its path stays.
func (t *Tracker) setFolders(ctx context.Context, folders map[string]fs.FileInfo) error {
	if len(folders) == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	paths := slices.Sorted(maps.Keys(folders))
	if err := t.open(ctx); err != nil {
		return err
	}
	if err := t.touch(ctx, paths); err != nil {
		return storeError(err)
	}
	root, err := os.OpenRoot(t.scope.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range slices.Backward(paths) {
		info, blocker, err := lstatBelow(t.scope.dir, path)
		switch want := folders[path]; {
		case err != nil, blocker != "", info != nil && !info.IsDir():
		case want == nil:
			_ = root.Remove(path)
		default:
			err = errors.Join(root.MkdirAll(path, fs.ModePerm), root.Chmod(path, want.Mode()&modeBits))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RollBack makes every path that the call changed as it now is in the workspace,
// which needs no saved content and brings in what the user has changed there since.
func (p *Proposal) RollBack(ctx context.Context) error {
	rel, _ := within(p.copy.Root, p.copy.Dir)
	workspace := filepath.Join(p.copy.Original, rel)
	c := newCopier(p.copy.Original, p.copy.Root, p.copy.opts)
	replaced := map[string]bool{}
	for _, d := range p.differences { // folders come before what is in them
		if slices.ContainsFunc(slices.Collect(parents(d.path)), func(parent string) bool { return replaced[parent] }) {
			continue
		}
		var err error
		if replaced[d.path], err = c.planReset(ctx, workspace, p.copy.Dir, d.path); err != nil {
			return err
		}
	}
	for i := range c.files {
		c.files[i].mtime = time.Now() // or a build would keep what it made of the rejected content
	}
	if err := c.carryOut(ctx); err != nil {
		return err
	}
	_, err := p.tracker.Step(ctx) // lest it count as the next call's
	return err
}

// planReset clears a path of the copy and plans to copy it again. A folder on both sides only gets its mode back.
func (c *copier) planReset(ctx context.Context, from, to, path string) (replaced bool, err error) {
	original, originalBlocker, errFrom := lstatBelow(from, path)
	copied, blocker, errTo := lstatBelow(to, path)
	if err := errors.Join(errFrom, errTo); err != nil || blocker != "" {
		return false, err
	}
	if originalBlocker != "" {
		original = nil
	}
	from, to = filepath.Join(from, path), filepath.Join(to, path)
	if original != nil && original.IsDir() && copied != nil && copied.IsDir() {
		return false, os.Chmod(to, original.Mode())
	}
	if err := RemoveCopy(to); err != nil || original == nil {
		return true, err
	}
	return true, c.plan(ctx, from, to, original)
}
