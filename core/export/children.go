package export

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/session"
)

// A delegation is a call that started a subagent. No log links the two, so prompts and times must.
type delegation struct {
	turn   *Turn
	step   *Item
	prompt string
}

// nest puts each child after the step that started it, and says which are missing.
func (r *reader) nest(s *Session, log *session.Log) {
	open, found := delegationsOf(s), 0
	expected := len(open)
	children := slices.SortedStableFunc(slices.Values(r.children[log.Header.ID]), func(a, b session.Child) int {
		return cmp.Compare(a.Header.CreatedAt, b.Header.CreatedAt)
	})
	for _, child := range children {
		if r.seen[child.Header.ID] {
			continue
		}
		r.seen[child.Header.ID] = true
		found++
		childLog, err := child.SalvageTurns()
		if err != nil {
			s.Problems = append(s.Problems, r.text(fmt.Sprintf("subagent %s: %v", child.Header.ID, err)))
			continue
		}
		nested := r.session(childLog)
		for _, problem := range nested.Problems {
			s.Problems = append(s.Problems, fmt.Sprintf("subagent %s: %s", nested.ID, problem))
		}
		more := nested.WithChildren
		more.ModelMs, more.ToolMs, more.RetryMs = 0, 0, 0 // a child runs within its parent's time
		s.WithChildren.add(more)
		asked := nested.firstPrompt()
		if i := slices.IndexFunc(open, func(d delegation) bool { return d.prompt == asked }); i >= 0 {
			open[i].adopt(nested)
			open = slices.Delete(open, i, i+1)
		} else {
			s.lastBefore(nested).adopt(nested)
		}
	}
	for _, id := range union(nil, log.Delegates...) {
		if !r.seen[id] {
			found++
			s.Problems = append(s.Problems, r.text(fmt.Sprintf("the log of subagent %s was not found", id)))
		}
	}
	if expected > found {
		s.Problems = append(s.Problems, fmt.Sprintf("no log was found for %s that the session started", core.Counted(expected-found, "subagent")))
	}
}

func delegationsOf(s *Session) (all []delegation) {
	for turn, item := range s.items() {
		eachCall(item.Calls, func(call *Call) {
			if (call.Name == "subagent" || call.Name == "subagent_fork") && !call.IsError && !item.Inherited {
				all = append(all, delegation{turn, item, strings.TrimSpace(gjson.Get(call.Arguments, "prompt").Str)})
			}
		})
	}
	return all
}

func (s *Session) firstPrompt() string {
	for _, item := range s.items() {
		if item.Kind == Prompt && !item.Inherited {
			return strings.TrimSpace(item.Text)
		}
	}
	return ""
}

// lastBefore is the place of a child that no call asked for in so many words.
func (s *Session) lastBefore(child *Session) (place delegation) {
	for turn, item := range s.items() {
		if item.Kind != Subagent && (place.step == nil || !item.Started.After(child.Created)) {
			place = delegation{turn: turn, step: item}
		}
	}
	if place.turn == nil {
		place.turn = &Turn{}
		s.Turns = append(s.Turns, place.turn)
	}
	return place
}

func (d delegation) adopt(child *Session) {
	at := slices.Index(d.turn.Items, d.step) + 1
	for at < len(d.turn.Items) && d.turn.Items[at].Kind == Subagent {
		at++
	}
	item := &Item{Kind: Subagent, Session: child, Request: Request{Started: child.Created}, totals: child.WithChildren}
	for _, turn := range child.Turns {
		if !turn.Inherited {
			item.Ms = max(item.Ms, between(child.Created.UnixMilli(), turn.Started.UnixMilli()+turn.Ms))
		}
	}
	d.turn.Items = slices.Insert(d.turn.Items, at, item)
}
