package exchange

import (
	"fmt"
	"slices"

	"dshkit/cassette"
	"dshkit/core/llm"
)

// drift lists what the loose key overlooked and the user may care about.
func (p *player) drift(s *stub, req request) []cassette.Divergence {
	if len(req.messages) == 0 {
		return p.changedCall(s, req)
	}
	added := p.added(s)
	return append(p.changedPrompts(s, added, req), p.changedResults(s, added, req)...)
}

func (p *player) driftByOrder(s *stub, req request) []cassette.Divergence {
	if differs := p.difference(s, req); differs != nil {
		return append([]cassette.Divergence{*differs}, p.changedResults(s, p.added(s), req)...)
	}
	return p.drift(s, req)
}

// added returns the messages that s adds.
func (p *player) added(s *stub) []value {
	entry, _ := p.entry(s) // it fails again when the answer is read
	return entry.own().messages
}

// changedCall compares a request that is no conversation, dates and ids included.
func (p *player) changedCall(s *stub, req request) []cassette.Divergence {
	recorded, _ := p.request(s) // it fails again when the answer is read
	if differs := p.compare(s, object(recorded.parts()...), object(req.parts()...)); differs != nil {
		return []cassette.Divergence{*differs}
	}
	return nil
}

// changedPrompts compares what the user says in the messages that s adds, dates and ids included.
func (p *player) changedPrompts(s *stub, added []value, req request) (drift []cassette.Divergence) {
	for i, message := range added {
		at := int(s.kept) + i
		if at >= len(req.messages) || message.Get("role").Text != "user" {
			continue
		}
		where := fmt.Sprintf("messages[%d].content", at)
		if differs := p.compare(s, object(str(where, usersWords(message))), object(str(where, usersWords(req.messages[at])))); differs != nil {
			drift = append(drift, *differs)
		}
	}
	return drift
}

// changedResults compares the tool results that s adds, so each is reported once.
func (p *player) changedResults(s *stub, added []value, req request) (drift []cassette.Divergence) {
	now := results(req.messages)
	for _, message := range added {
		for _, recorded := range resultsIn(message) {
			_, diff, differs := p.matcher.Difference(p.shown(recorded), p.places.Expand(p.shown(now[recorded.CallID])))
			if differs {
				drift = append(drift, cassette.Divergence{Step: s.step, Kind: cassette.OtherResult, Where: toolOf(recorded.CallID, req.messages), Diff: diff})
			}
		}
	}
	return drift
}

func (p *player) shown(result llm.Message) string {
	if result.IsError {
		result.Text = "[error]\n" + result.Text
	}
	return p.withoutVarying(str("", result.Text)).Text
}

// toolOf names the tool that a call went to.
func toolOf(id string, messages []value) string {
	for _, message := range slices.Backward(messages) {
		for _, call := range messageOf(llm.Assistant, message).Calls {
			if call.ID == id {
				return call.Name
			}
		}
	}
	return id
}

// results lists the tool results in messages, by call.
func results(messages []value) map[string]llm.Message {
	byCall := map[string]llm.Message{}
	for _, message := range messages {
		for _, result := range resultsIn(message) {
			byCall[result.CallID] = result
		}
	}
	return byCall
}
