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

	mu       sync.Mutex // also guards the queues, and which takes are used
	unused   int        // no take before this one is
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
		index:  index{keyer: keyer{matcher}, file: file, members: map[member]key{}, exact: queues{}, loose: queues{}},
		places: places, secrets: secrets, byOrder: program.Playback.ByOrder, faults: slices.Clone(faults),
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
	t, fault, missed := p.claim(req)
	if missed != nil {
		p.miss(w, missed)
		return
	}
	entry, err := p.entry(t)
	if err != nil {
		p.miss(w, p.unanswerable(req.route, err))
		return
	}
	switch answer := p.respond(req, entry, fault == ""); {
	case fault != "":
		fault.inflict(w, r, answer)
	case entry.Cut:
		answer.breakOff(w, func() {})
	default:
		answer.send(w, len(answer.body))
	}
}

// claim finds the entry that answers req, and uses it up unless a fault comes first.
func (p *player) claim(req request) (*take, FaultKind, *cassette.Divergence) {
	exact := req.exactDigest()
	p.mu.Lock()
	defer p.mu.Unlock()
	var drift []cassette.Divergence
	t := p.exact[exact].first()
	if t == nil {
		var missed *cassette.Divergence
		if t, drift, missed = p.search(req); missed != nil {
			return nil, "", missed
		}
	}
	if i := slices.IndexFunc(p.faults, func(fault Fault) bool { return fault.Step == t.step }); i >= 0 {
		kind := p.faults[i].Kind
		p.faults = slices.Delete(p.faults, i, i+1)
		return t, kind, nil
	}
	if !t.used {
		t.used = true
		p.findings.Served++
		p.findings.Drift = append(p.findings.Drift, drift...)
	}
	for p.unused < len(p.takes) && p.takes[p.unused].used {
		p.unused++
	}
	return t, "", nil
}

func (p *player) respond(req request, entry Entry, counts bool) response {
	if entry.Reply == nil {
		answer := response{status: entry.Status, streamed: entry.Cut}
		if entry.Body != nil {
			answer.contentType, answer.body = entry.Body.Type, []byte(expandEncoded(entry.Body.content(), p.places))
		}
		if answer.midway = len(answer.body); !entry.Cut {
			answer.midway /= 2
		}
		return answer
	}
	reply := parsed(entry.Reply)
	if usage := llm.UsageOf(req.protocol(), reply); usage != nil && counts {
		p.mu.Lock()
		p.findings.TokensSaved += usage.Total()
		p.findings.Reported = append(p.findings.Reported, *usage)
		p.mu.Unlock()
	}
	expand(&reply, p.places)
	return render(req, entry.Step, reply, entry.Cut)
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
	unused := slices.DeleteFunc(slices.Clone(p.takes[p.unused:]), func(t *take) bool { return t.used || t.optional })
	for i, t := range unused[:min(len(unused), maxReported)] {
		what := "request " + t.route.String()
		if more := len(unused) - maxReported; i == maxReported-1 && more > 0 {
			what += fmt.Sprintf(" and %d more", more)
		}
		findings.Misses = append(findings.Misses, cassette.Divergence{Step: t.step, Kind: cassette.Unused, Where: what})
	}
	return findings
}

func (p *player) Close() error { return p.file.Close() }
