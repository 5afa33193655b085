// Package rebuild works out what each turn of a session did to files, from its log and with no git.
package rebuild

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/session"
)

// TurnChanges returns a change for each of a session's own turns that changed files or may
// have, subagents included. One that only may have, as by a shell command, has notes and no files.
func TurnChanges(logPath string, vars core.Vars) ([]change.Detail, error) {
	header, turns, err := replayed(logPath)
	var details []change.Detail
	ignored := ignoredIn(header.Cwd, vars)
	for _, t := range turns {
		if detail := t.detail(header, ignored); len(detail.Files)+len(detail.Notes) > 0 {
			details = append(details, detail)
		}
	}
	return details, err
}

// SessionChange returns the changes of all of a session's own turns as one.
func SessionChange(logPath string, vars core.Vars) (change.Detail, error) {
	header, turns, err := replayed(logPath)
	all := turn{Turn: &session.Turn{Started: header.CreatedAt}}
	for _, t := range turns {
		all.ops, all.opaque, all.notes = append(all.ops, t.ops...), append(all.opaque, t.opaque...), append(all.notes, t.notes...)
		all.delegated += max(0, t.delegated-t.children)
	}
	detail := all.detail(header, ignoredIn(header.Cwd, vars))
	detail.ID, detail.Turn = header.ID, nil
	return detail, err
}

func replayed(logPath string) (session.Header, []*turn, error) {
	log, err := session.ReadTurns(logPath)
	if err != nil {
		return session.Header{}, nil, err
	}
	turns := gather(log, session.Children(logPath))
	ops := inOrder(turns)
	replayLog(ops)
	rewindDisk(ops, log.Header.Cwd)
	replayOntoDisk(ops, log.Header.Cwd)
	return log.Header, turns, nil
}

// turn is what the session and its subagents did from the start of one turn to that of the next.
type turn struct {
	*session.Turn
	root      string
	ops       []*op
	opaque    []string // tools that can change files and do not log it
	delegated int      // calls that start a subagent
	children  int      // subagents that started
	notes     []string
}

func gather(log *session.Log, children []session.Child) []*turn {
	var turns []*turn
	for _, logged := range log.Turns {
		if !logged.Inherited {
			t := &turn{Turn: logged, root: log.Header.Cwd}
			eachCall(logged, t.add)
			turns = append(turns, t)
		}
	}
	if len(turns) == 0 {
		return nil
	}
	if log.Torn != nil {
		turns[len(turns)-1].notef("The log breaks off, so later changes may be missing.")
	}
	for _, child := range children {
		adopt(turns, child)
	}
	return turns
}

// adopt gives a subagent's calls to the turns in which they ended. Only time links the two logs.
func adopt(turns []*turn, child session.Child) {
	at := func(when int64) *turn {
		return turns[max(0, sort.Search(len(turns), func(i int) bool { return turns[i].Started > when })-1)]
	}
	first := at(child.Header.CreatedAt)
	first.children++
	log, err := child.ReadTurns()
	if err != nil {
		first.notef("The changes of subagent %s are missing: %v.", child.Header.ID, err)
		return
	}
	if log.Torn != nil {
		first.notef("The log of subagent %s breaks off, so later changes may be missing.", child.Header.ID)
	}
	for _, logged := range log.Turns {
		if !logged.Inherited {
			eachCall(logged, func(call session.Result) { at(call.Time).add(call) })
		}
	}
}

func eachCall(logged *session.Turn, visit func(session.Result)) {
	latest := logged.Started
	for _, step := range logged.Steps {
		for i, result := range step.Results {
			if result == nil {
				result = &session.Result{Call: step.Reply.Message.Calls[i], Time: latest, IsError: true, Code: outcomeUnknown}
			}
			for _, nested := range result.Nested {
				visit(nested)
			}
			visit(*result)
			latest = result.Time
		}
	}
}

// inOrder lists the whole session's operations.
func inOrder(turns []*turn) []*op {
	var ops []*op
	for _, t := range turns {
		slices.SortStableFunc(t.ops, func(a, b *op) int { return cmp.Compare(a.time, b.time) })
		ops = append(append(ops, &op{kind: opUnseen}), t.ops...) // the user may edit between turns
	}
	return ops
}

func (t *turn) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(t.notes, note) {
		t.notes = append(t.notes, note)
	}
}

func (t *turn) detail(header session.Header, ignored ignoreRule) change.Detail {
	files := t.files(ignored)
	if len(t.opaque) > 0 {
		slices.Sort(t.opaque)
		t.notef("Calls of %s may have changed more: the log does not record what they do to files.", strings.Join(slices.Compact(t.opaque), ", "))
	}
	if t.delegated > t.children {
		t.notef("A subagent's log was not found, and it may have changed more.")
	}
	return change.Detail{
		ID: fmt.Sprintf("%s@%d", header.ID, t.Number), State: change.Applied, SessionID: &header.ID, Turn: &t.Number,
		Dir: header.Cwd, Time: time.UnixMilli(t.Started).UTC(), Files: files, Notes: t.notes,
	}
}
