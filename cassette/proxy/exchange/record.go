package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/redact"
	"dshkit/core/sse"
)

type recorder struct {
	keyer
	upstream upstream
	places   cassette.Places
	clock    atomic.Int64 // orders the starts and ends of requests

	mu        sync.Mutex
	secrets   *redact.Redactor
	keys      map[string]bool // that the program has sent
	spool     *spool
	exchanges []*exchange
	parallel  bool
	err       error
}

// exchange is what stays in memory of one attempt.
type exchange struct {
	history
	spooled
	whole        key
	began, ended int64
	tools        bool
	failed       bool
	unreached    error // no answer came, though the program waited
}

// Recording is the track of a program's requests.
type Recording interface {
	cassette.Recording
	// Secrets includes the keys that the program has sent, which other lines may hold too.
	Secrets() *redact.Redactor
}

// Record returns a track that relays to the program's endpoint.
func Record(program cassette.Program) (Recording, error) {
	base, err := program.Task.Grant.Endpoint.Base()
	if err != nil {
		return nil, err
	}
	places := cassette.PlacesOf(program.Task)
	matcher, err := cassette.NewMatcher(places, program.Task.Redactor, program.Header.Ignore)
	if err != nil {
		return nil, err
	}
	spool, err := newSpool()
	if err != nil {
		return nil, err
	}
	return &recorder{keyer: keyer{matcher}, upstream: upstream{base}, places: places, secrets: program.Task.Redactor(), keys: map[string]bool{}, spool: spool}, nil
}

func (rec *recorder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{began: rec.clock.Add(1)}
	secrets := rec.learnKeys(r.Header)
	body, err := readBody(r)
	if err != nil {
		if r.Context().Err() == nil {
			code := core.Usage
			if errors.Is(err, errTooLarge) {
				code = core.TooLarge
			}
			rec.fail(core.Errorf(code, "the program's request %s cannot be read: %v", secrets.Text(routeOf(r).String()), err).
				WithHint("a request may have %d MiB, plain or as gzip, deflate or zstd", maxBodyBytes>>20))
		}
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	answer, broken, err := rec.relay(w, r, body, x, secrets)
	req := newRequest(r, body, rec.places)
	req.redact(secrets)
	if err = cmp.Or(err, checkDepth(req.options), checkDepth(req.messages...)); err == nil {
		rec.keep(x, req, answer)
	} else {
		rec.fail(core.Errorf(core.TooLarge, "%s cannot be recorded: %v", req.route, err).WithHint("have the program send and ask for less, then record again"))
	}
	if broken {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler) // the program must see the break that we saw
	}
}

// learnKeys reads a request's headers. It returns a redactor that knows the
// program's key, which need not have come from the environment.
func (rec *recorder) learnKeys(header http.Header) *redact.Redactor {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.parallel = rec.parallel || header.Get(dshSessionHeader) != ""
	_, bearer, _ := strings.Cut(header.Get("Authorization"), " ")
	for _, key := range []string{bearer, header.Get("X-Api-Key"), header.Get("Api-Key")} {
		if !rec.keys[key] && key != "" && rec.secrets.Text(key) == key {
			rec.secrets = redact.Join(rec.secrets, redact.New(core.Vars{"API_KEY=" + key}))
		}
		rec.keys[key] = true
	}
	return rec.secrets
}

func (rec *recorder) Secrets() *redact.Redactor {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return rec.secrets
}

// relay answers the program from the service. It returns that answer fit to store,
// whether the connection broke, and an error if the answer is past a limit.
func (rec *recorder) relay(w http.ResponseWriter, r *http.Request, body []byte, x *exchange, secrets *redact.Redactor) (Answer, bool, error) {
	// The end is noted before each write, since the program may ask again the moment that it has the last.
	heard := func() { x.ended = rec.clock.Add(1) }

	got, err := rec.upstream.send(r, body)
	through := &tee{to: w, before: heard}
	if err == nil {
		defer got.Body.Close()
		if got.Header.Get("Content-Encoding") == "" && !sse.IsStream(got.Header.Get("Content-Type")) {
			through.length = got.ContentLength
		}
		through.from, err = decompress(got.Header, got.Body)
	}
	heard()
	if err != nil {
		if r.Context().Err() == nil {
			x.unreached = errors.New(secrets.Text(err.Error()))
			refuse(w, http.StatusBadGateway, "no answer from the endpoint: "+x.unreached.Error())
		}
		return Answer{Cut: true}, false, nil
	}
	copyHeader(w.Header(), got.Header)
	if through.length > 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(through.length, 10))
	}
	w.WriteHeader(got.StatusCode)
	if sse.IsStream(got.Header.Get("Content-Type")) {
		_ = http.NewResponseController(w).Flush()
	}
	answer, err := rec.read(routeOf(r), got, through, secrets)
	return answer, through.err != nil || err != nil, err
}

func (rec *recorder) keep(x *exchange, req request, answer Answer) {
	histories := make([]history, len(req.messages))
	for i, message := range req.messages {
		x.history = rec.extend(x.history, message)
		histories[i] = x.history
	}
	x.whole, x.tools = rec.head(req).plus(x.key), req.hasTools()
	x.failed = answer.failed() || answer.gaveUp

	rec.mu.Lock()
	defer rec.mu.Unlock()
	var err error
	x.spooled, err = rec.spool.add(req, histories, answer)
	rec.exchanges, rec.err = append(rec.exchanges, x), cmp.Or(rec.err, err)
}

func (req request) hasTools() bool { return len(req.options.Get("tools").Items) > 0 }

func (rec *recorder) fail(err error) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.err = cmp.Or(rec.err, err)
}

func (rec *recorder) Recorded() (int, error) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	answered, err := 0, rec.err
	for _, x := range withoutRetried(rec.exchanges) {
		if x.unreached == nil {
			answered++
		} else if err == nil {
			err = core.Errorf(core.Transport, "no answer from the endpoint: %v", x.unreached).WithHint("check DEEPSEEK_BASE_URL and the network, then record again")
		}
	}
	return answered, err
}

func (rec *recorder) WriteEntries(w *cassette.Writer) error {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	kept := withoutRetried(rec.exchanges)
	byContent := rec.parallel || overlap(kept)
	if byContent {
		sortByContent(kept)
	}
	lane, lanes := "main", 1
	for i, x := range kept {
		if byContent && i > 0 && x.opening != kept[i-1].opening {
			lanes++
			lane = fmt.Sprintf("side-%d", lanes-1)
		}
		entry, err := rec.spool.entry(x.spooled, i+1)
		if entry.Entry = (cassette.Entry{Kind: cassette.KindHTTP, Lane: lane}); err == nil {
			err = w.Write(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (rec *recorder) Close() error { return rec.spool.close() }
