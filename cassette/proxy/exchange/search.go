package exchange

import (
	"cmp"
	"fmt"

	"dshkit/cassette"
)

// orderWindow is how far past the first unused entry a replay by order looks for one of the same shape.
const orderWindow = 256

// search finds the entry for a request that equals none exactly, or says why there is none.
func (p *player) search(req request) (*take, []cassette.Divergence, *cassette.Divergence) {
	plain, _ := p.whole(req)
	req.redact(p.secrets())
	redacted, h := p.whole(req)
	live := shape{req.route, h.prompt, h.turns, req.hasTools()}
	equals := cmp.Or(p.loose[plain.loose], p.loose[redacted.loose])
	t := cmp.Or(p.exact[redacted.exact].first(), p.loose[plain.loose].first(), p.loose[redacted.loose].first())
	if t == nil && !p.byOrder && len(p.findings.Misses) < maxReported {
		t = p.fitting(req, live)
	}
	if t != nil {
		return t, p.drift(t, req), nil
	}

	nearest := p.nearest(live)
	switch {
	case p.byOrder && nearest != nil && nearest.route.protocol() == live.route.protocol() && nearest.route.method == live.route.method:
		return nearest, p.driftByOrder(nearest, req), nil
	case equals != nil:
		equals.asked++
		recorded := len(equals.takes)
		return nil, nil, &cassette.Divergence{
			Step: equals.takes[recorded-1].step, Kind: cassette.OtherCall,
			Where: fmt.Sprintf("%s: it was recorded %s, and asked %s", req.route, times(recorded), times(recorded+int(equals.asked))),
		}
	case nearest != nil:
		differs := p.difference(nearest, req)
		if differs == nil { // it names a folder that is a place only on this machine
			return nearest, p.drift(nearest, req), nil
		}
		return nil, nil, differs
	default:
		return nil, nil, &cassette.Divergence{Step: len(p.takes) + 1, Kind: cassette.OtherCall, Where: req.String() + ": no entry matches, and none is left unused"}
	}
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}

// fitting finds an entry whose markers stand for secrets that are not known today, which no digest can.
func (p *player) fitting(req request, live shape) *take {
	for _, t := range p.takes[p.unused:] {
		if t.wild && !t.used && t.turns == live.turns && t.tools == live.tools && p.difference(t, req) == nil {
			return t
		}
	}
	return nil
}

// nearest returns the first unused entry among those most like the request.
func (p *player) nearest(live shape) (nearest *take) {
	candidates, best := p.takes[p.unused:], -1
	if p.byOrder || len(p.findings.Misses) >= maxReported {
		candidates = candidates[:min(len(candidates), orderWindow)]
	}
	for _, t := range candidates {
		likeness := 0
		for _, same := range [...]bool{t.route == live.route, t.tools == live.tools, t.turns == live.turns, t.prompt == live.prompt} {
			if likeness *= 2; same {
				likeness++
			}
		}
		if !t.used && likeness > best {
			nearest, best = t, likeness
		}
	}
	return nearest
}

// difference returns the first place that counts at which req is not what t recorded, or nil.
func (p *player) difference(t *take, req request) *cassette.Divergence {
	recorded, err := p.request(t)
	if err != nil {
		return p.unanswerable(req.route, err)
	}
	form := func(req request) value {
		return p.steady(object(append(req.parts(), array(req.messages...).As("messages"))...))
	}
	return p.compare(t, form(recorded), form(req))
}

func (p *player) compare(t *take, recorded, live value) *cassette.Divergence {
	where, diff, differs := p.matcher.Difference(decoded(recorded, func(text string) string { return text }), decoded(live, p.places.Expand))
	if !differs {
		return nil
	}
	return &cassette.Divergence{Step: t.step, Kind: cassette.OtherRequest, Where: where, Diff: diff}
}
