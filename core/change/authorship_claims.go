package change

import (
	"context"
	"slices"
	"strings"
)

// claimsOn lists what other runs reported of an edit's path while it was made.
func (t *Tracker) claimsOn(edit ownEdit) []claim {
	claims := slices.Clone(t.author.inbox.claims[rawPath(t.scope.abs(edit.path))])
	return slices.DeleteFunc(claims, func(c claim) bool { return edit.byTool || !c.overlaps(edit.span()) })
}

// madeByOthers reports whether edits that cannot be this run's lead from one end of an edit to the other.
func (t *Tracker) madeByOthers(edit ownEdit) bool {
	claims := t.claimsOn(edit)
	if len(claims) == 0 {
		return false
	}
	version, last := edit.before.fingerprint(), edit.after.fingerprint()
	for _, c := range claims {
		// A scan may have met a file that a tool had half written.
		metFirst, metLast := c.byTool && c.overlaps(edit.first), c.byTool && c.overlaps(edit.last)
		if metFirst || c.Before == version && (c.byTool || !slices.ContainsFunc(t.author.periods, c.overlaps)) {
			if c.After == last || metLast && c.Before == version {
				return true
			}
			version = c.After
		}
	}
	return false
}

// ownDifferences gives the run's change, from its last scan.
func (t *Tracker) ownDifferences(ctx context.Context, now snapshot, in period) []difference {
	a := t.author
	runs := t.neighbours()
	if !a.crowded {
		return compare(t.start, now)
	}
	unreported := t.store.runningCommands(runs)
	t.noteScan(ctx, now, in)
	a.inbox.update(t.run.path(inboxFile))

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
	return !edit.byTool && slices.ContainsFunc(unreported, edit.span().overlaps) || slices.ContainsFunc(t.claimsOn(edit), inside)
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
