package exchange

import (
	"cmp"
	"fmt"
	"unique"

	"dshkit/cassette"
)

// orderWindow is how far past the first unused entry a replay by order looks for one of the same shape.
const orderWindow = 256

// search finds the entry for a request that equals none exactly, or says why there is none.
func (p *player) search(req request) (*stub, []cassette.Divergence, *cassette.Divergence) {
	plain, _ := p.whole(req)
	req.redact(p.secrets())
	redacted, h := p.whole(req)
	live := shape{unique.Make(req.route), h.prompt, h.turns, req.hasTools()}
	s := cmp.Or(p.exact.first(redacted.exact), p.loose.first(plain.loose), p.loose.first(redacted.loose))
	if s == nil && !p.byOrder && len(p.findings.Misses) < maxReported {
		s = p.matchWildcards(req, live)
	}
	if s != nil {
		return s, p.drift(s, req), nil
	}

	nearest, equals := p.nearest(live), p.loose.of(plain.loose)
	if len(equals) == 0 {
		equals = p.loose.of(redacted.loose)
	}
	switch {
	case p.byOrder && nearest != nil && nearest.route.Value().protocol() == req.protocol() && nearest.route.Value().method == req.method:
		return nearest, p.driftByOrder(nearest, req), nil
	case len(equals) > 0:
		last := equals[len(equals)-1].stub
		p.repeats[last]++
		return nil, nil, &cassette.Divergence{
			Step: last.step, Kind: cassette.OtherCall,
			Where: fmt.Sprintf("%s: it was recorded %s, and asked %s", req.route, times(len(equals)), times(len(equals)+p.repeats[last])),
		}
	case nearest != nil:
		differs := p.difference(nearest, req)
		if differs == nil { // it names a folder that is a place only on this machine
			return nearest, p.drift(nearest, req), nil
		}
		return nil, nil, differs
	default:
		return nil, nil, &cassette.Divergence{Step: len(p.stubs) + 1, Kind: cassette.OtherCall, Where: req.String() + ": no entry matches, and none is left unused"}
	}
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}

// matchWildcards finds an entry whose markers stand for secrets that are not known today, which no digest can.
func (p *player) matchWildcards(req request, live shape) *stub {
	for _, s := range p.stubs[p.unused:] {
		if s.hasWildcard && !s.used && s.turns == live.turns && s.tools == live.tools && p.difference(s, req) == nil {
			return s
		}
	}
	return nil
}

// nearest returns the first unused entry among those most like the request.
func (p *player) nearest(live shape) (nearest *stub) {
	candidates, best := p.stubs[p.unused:], -1
	if p.byOrder || len(p.findings.Misses) >= maxReported {
		candidates = candidates[:min(len(candidates), orderWindow)]
	}
	for _, s := range candidates {
		likeness := 0
		for _, same := range [...]bool{s.route == live.route, s.tools == live.tools, s.turns == live.turns, s.prompt == live.prompt} {
			if likeness *= 2; same {
				likeness++
			}
		}
		if !s.used && likeness > best {
			nearest, best = s, likeness
		}
	}
	return nearest
}

// difference returns the first place that counts at which req is not what s recorded, or nil.
func (p *player) difference(s *stub, req request) *cassette.Divergence {
	recorded, err := p.request(s)
	if err != nil {
		return p.unanswerable(req.route, err)
	}
	form := func(req request) value {
		return p.withoutVarying(object(append(req.parts(), array(req.messages...).As("messages"))...))
	}
	return p.compare(s, form(recorded), form(req))
}

func (p *player) compare(s *stub, recorded, live value) *cassette.Divergence {
	where, diff, differs := p.matcher.Difference(decoded(recorded, func(text string) string { return text }), decoded(live, p.places.Expand))
	if !differs {
		return nil
	}
	return &cassette.Divergence{Step: s.step, Kind: cassette.OtherRequest, Where: where, Diff: diff}
}
