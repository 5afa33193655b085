package change

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Proposal is what one call has done to a private copy. It then either lands in
// the workspace or is rolled back.
type Proposal struct {
	Files      []FileDetail // all that would land, with content even if it is ignored
	Effect     []Edit       // the same, as Tracker.Step gives it
	NotCovered []Gap        // what cannot be saved, and so would stay in the copy

	copy        *PrivateCopy
	tracker     *Tracker
	plan        *plan
	differences []difference
}

// Propose takes a step of the tracker that follows the copy, and has HeldFor set.
func (c *PrivateCopy) Propose(ctx context.Context, t *Tracker) (*Proposal, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &Proposal{copy: c, tracker: t, plan: newPlan(rawPath(t.opts.HeldFor), false)}
	if t.run == nil {
		return p, nil
	}
	now, err := t.rescan(ctx)
	if err != nil {
		return nil, storeError(err)
	}
	p.differences = slices.DeleteFunc(compare(t.last, now), func(d difference) bool { return isOutside(d.path) })
	for _, d := range p.differences {
		if reason := t.unsaved(d); reason != "" {
			p.NotCovered = append(p.NotCovered, Gap{Path: d.path, Reason: reason})
		}
	}
	if t.run.shared != nil {
		p.NotCovered = append(p.NotCovered, slices.DeleteFunc(gaps(now), func(gap Gap) bool { return gap.Reason != TooMany })...)
	}
	t.last = now
	landing, err := t.forWorkspace(slices.DeleteFunc(slices.Clone(p.differences), func(d difference) bool { return t.unsaved(d) != "" }))
	if err == nil {
		err = p.describe(landing)
	}
	return p, storeError(err)
}

func (p *Proposal) describe(landing []difference) error {
	implied := map[string]bool{}
	for _, d := range landing {
		implied[parentOf(d.path)] = true
	}
	var edits []Edit
	var folders []FileDetail
	for _, d := range landing {
		p.plan.addFolder(pathPair{Path: rawPath(d.path), Before: &image{Mode: d.before.mode}, After: &image{Mode: d.after.mode}})
		if !d.hasFile() {
			if folder := folderLine(d); folder.Status == Modified || !implied[d.path] {
				folders = append(folders, FileDetail{File: folder})
			}
			continue
		}
		effect, errEffect := p.tracker.edit(d)
		before, errBefore := p.version(d.before)
		after, errAfter := p.version(d.after)
		if err := errors.Join(errEffect, errBefore, errAfter); err != nil {
			return err
		}
		p.plan.move(d.path, before, after)
		p.Effect, edits = append(p.Effect, effect), append(edits, p.plan.edits[d.path])
	}
	p.Files = append(Describe(edits), folders...)
	return nil
}

func (p *Proposal) version(e entry) (*Version, error) {
	if !e.isFile() {
		return nil, nil
	}
	data, err := p.tracker.run.content(e)
	return &Version{Mode: e.mode, Data: data}, err
}

func folderLine(d difference) File {
	folder := File{Path: d.path, Status: Modified, Folder: true, Restorable: true}
	if !d.before.is(present) {
		folder.Status = Added
	} else if !d.after.is(present) {
		folder.Status = Deleted
	}
	return folder
}

// Land applies the proposal through the workspace's tracker, or touches nothing.
func (p *Proposal) Land(ctx context.Context, workspace *Tracker) error {
	workspace.mu.Lock()
	defer workspace.mu.Unlock()
	return workspace.moveExactly(ctx, p.plan)
}

// RollBack makes every path that the call changed as it now is in the workspace,
// which needs no saved content and brings in what the user has changed there since.
func (p *Proposal) RollBack(ctx context.Context) error {
	c := newCopier(p.copy.Original, p.copy.Root, p.copy.opts)
	replaced := map[string]bool{}
	for _, d := range p.differences { // folders come before what is in them
		if slices.ContainsFunc(slices.Collect(parents(d.path)), func(parent string) bool { return replaced[parent] }) {
			continue
		}
		var err error
		if replaced[d.path], err = c.planReset(ctx, p.plan.dir, p.copy.Dir, d.path); err != nil {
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
