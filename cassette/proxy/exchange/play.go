package exchange

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"

	"dshkit/cassette"
	"dshkit/core/llm"
	"dshkit/core/redact"
)

// maxReported bounds the list of misses, and with it the work of explaining a replay that went far astray.
const maxReported = 20

type player struct {
	index
	places  cassette.Places
	secrets func() *redact.Redactor
	byOrder bool

	mu       sync.Mutex    // also guards the queues, and which stubs are used
	unused   int           // no stub before this one is
	repeats  map[*stub]int // how often the last of equal requests was asked again
	faults   []Fault
	findings cassette.Findings
}

// Play returns a track that answers from the program's cassette. It opens no connection.
func Play(program cassette.Program, faults []Fault) (cassette.Playing, error) {
	places, secrets := cassette.PlacesOf(program.Task), sync.OnceValue(program.Task.Redactor)
	matcher, err := cassette.NewMatcher(places, secrets, program.Playback.Ignore)
	if err != nil {
		return nil, err
	}
	if err := checkFaults(program.Path, faults); err != nil {
		return nil, err
	}
	file, err := os.Open(program.Path)
	if err != nil {
		return nil, err
	}
	return &player{
		index:  index{keyer: keyer{matcher}, file: file, members: map[member]key{}},
		places: places, secrets: secrets, byOrder: program.Playback.ByOrder, faults: slices.Clone(faults), repeats: map[*stub]int{},
	}, nil
}

func (p *player) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(r)
	if err != nil {
		if r.Context().Err() == nil {
			p.miss(w, p.unanswerable(routeOf(r), err))
		}
		return
	}
	req := newRequest(r, body, p.places)
	s, fault, missed := p.claim(req)
	if missed != nil {
		p.miss(w, missed)
		return
	}
	answer, err := p.respond(req, s, fault == "")
	if err != nil {
		p.miss(w, p.unanswerable(req.route, err))
		return
	}
	switch {
	case fault != "":
		fault.inflict(w, r, answer)
	case s.cut:
		answer.breakOff(w, func() {})
	default:
		answer.send(w, len(answer.body))
	}
}

// claim finds the entry that answers req, and uses it up unless a fault comes first.
func (p *player) claim(req request) (*stub, FaultKind, *cassette.Divergence) {
	exact := req.exactDigest()
	p.mu.Lock()
	defer p.mu.Unlock()
	var drift []cassette.Divergence
	s := p.exact.first(exact)
	if s == nil {
		var missed *cassette.Divergence
		if s, drift, missed = p.search(req); missed != nil {
			return nil, "", missed
		}
	}
	if i := slices.IndexFunc(p.faults, func(fault Fault) bool { return fault.Step == s.step }); i >= 0 {
		kind := p.faults[i].Kind
		p.faults = slices.Delete(p.faults, i, i+1)
		return s, kind, nil
	}
	if !s.used {
		s.used = true
		p.findings.Served++
		p.findings.Drift = append(p.findings.Drift, drift...)
	}
	for p.unused < len(p.stubs) && p.stubs[p.unused].used {
		p.unused++
	}
	return s, "", nil
}

// respond makes the answer anew. One that a fault will spoil does not count as tokens saved.
func (p *player) respond(req request, s *stub, counts bool) (response, error) {
	reply, other, err := p.answer(s)
	if !reply.IsSet() {
		return p.plainResponse(other.Answer), err
	}
	if usage := llm.UsageOf(req.protocol(), reply); usage != nil && counts {
		p.mu.Lock()
		p.findings.TokensSaved += usage.Total()
		p.findings.Reported = append(p.findings.Reported, *usage)
		p.mu.Unlock()
	}
	expand(&reply, p.places)
	return render(req, s.step, reply, s.cut), nil
}

func (p *player) plainResponse(answer Answer) response {
	out := response{status: answer.Status, streamed: answer.Cut}
	if answer.Body != nil {
		out.contentType, out.body = answer.Body.Type, []byte(expandEncoded(answer.Body.content(), p.places))
	}
	if out.midway = len(out.body); !answer.Cut {
		out.midway /= 2
	}
	return out
}

// miss answers with a 400, which no client retries.
func (p *player) miss(w http.ResponseWriter, missed *cassette.Divergence) {
	p.mu.Lock()
	if len(p.findings.Misses) < maxReported {
		p.findings.Misses = append(p.findings.Misses, *missed)
	}
	p.mu.Unlock()
	refuse(w, http.StatusBadRequest, "the replay left its cassette at "+missed.Error()+"\n"+missed.Diff)
}

func (p *player) unanswerable(at route, err error) *cassette.Divergence {
	return &cassette.Divergence{Kind: cassette.OtherCall, Where: p.secrets().Text(fmt.Sprintf("%s: %v", at, err))}
}

func (p *player) Findings() cassette.Findings {
	p.mu.Lock()
	defer p.mu.Unlock()
	findings := p.findings
	findings.Misses = slices.Clone(findings.Misses)
	unused := slices.DeleteFunc(slices.Clone(p.stubs[p.unused:]), func(s *stub) bool { return s.used || s.cut })
	for i, s := range unused[:min(len(unused), maxReported)] {
		what := "request " + s.route.Value().String()
		if more := len(unused) - maxReported; i == maxReported-1 && more > 0 {
			what += fmt.Sprintf(" and %d more", more)
		}
		findings.Misses = append(findings.Misses, cassette.Divergence{Step: s.step, Kind: cassette.Unused, Where: what})
	}
	return findings
}

func (p *player) Close() error { return p.file.Close() }
