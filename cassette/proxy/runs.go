package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/cassette"
	"dshkit/core"
)

// What a `dshkit run` that has joined and its host tell each other.
type (
	recordedRun struct {
		Lines    string
		Accident *core.Error // that cut the run short
	}
	claim struct {
		Run  int
		Miss *cassette.Divergence
	}
)

// serveJSON answers one call at a time.
func serveJSON[Request, Answer any](w http.ResponseWriter, r *http.Request, mu *sync.Mutex, answer func(Request) Answer) {
	cassette.ServeCall(w, r, func(request Request) (Answer, error) {
		mu.Lock()
		defer mu.Unlock()
		return answer(request), nil
	})
}

// runRecording is the track of dshkit's own runs, each of which records itself.
type runRecording struct {
	mu       sync.Mutex
	runs     []string
	underWay int
	settled  int // the runs after this many overlapped
	accident error
}

func (t *runRecording) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serveJSON(w, r, &t.mu, func(run recordedRun) struct{} {
		if r.URL.Path == "/begin" {
			t.underWay++
		} else {
			t.end(run)
		}
		return struct{}{}
	})
}

// end sorts runs that overlapped by what they were asked, so that the file does not depend on which was quickest.
func (t *runRecording) end(run recordedRun) {
	if run.Lines != "" {
		t.runs = append(t.runs, run.Lines)
	}
	if run.Accident != nil && t.accident == nil {
		t.accident = fmt.Errorf("the cassette was not written, because one of its runs failed: %w", run.Accident)
	}
	if t.underWay--; t.underWay == 0 {
		slices.SortStableFunc(t.runs[t.settled:], func(a, b string) int { return strings.Compare(firstLine(a), firstLine(b)) })
		t.settled = len(t.runs)
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func (t *runRecording) Recorded() (int, error) {
	if t.accident == nil && t.underWay > 0 {
		return len(t.runs), core.Errorf(core.NotReplayable, "the cassette was not written, because one of its runs was killed or had not ended").
			WithHint("make the program wait for each `dshkit run` that it starts")
	}
	return len(t.runs), t.accident
}

func (t *runRecording) Close() error { return nil }

func (t *runRecording) WriteEntries(w *cassette.Writer) (err error) {
	for _, run := range t.runs {
		for line := range strings.Lines(run) {
			err = errors.Join(err, w.Write(jsontext.Value(line)))
		}
	}
	return err
}

// runPlaying hands out the recorded runs, and hears how each went.
type runPlaying struct {
	mu       sync.Mutex
	tasks    []string
	claimed  []bool
	findings cassette.Findings
}

func (t *runPlaying) Read(line cassette.Line) error {
	if line.Kind == cassette.KindRun {
		t.tasks, t.claimed = append(t.tasks, firstLine(gjson.GetBytes(line.Data, "task").Str)), append(t.claimed, false)
	}
	return nil
}

func (t *runPlaying) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/claim" {
		serveJSON(w, r, &t.mu, t.claim)
		return
	}
	serveJSON(w, r, &t.mu, func(run cassette.Findings) struct{} {
		t.findings.Add(run)
		return struct{}{}
	})
}

// claim takes the first free run of those that fit. If none fits it takes the
// first free one of all, whose replay will show what differs.
func (t *runPlaying) claim(fitting []int) claim {
	run := slices.Index(t.claimed, false)
	miss := cassette.Divergence{Step: 1, Kind: cassette.OtherCall, Where: "a further run"}
	if len(fitting) > 0 {
		run, miss.Diff = -1, fmt.Sprintf("-made %d times\n+made %d times", len(fitting), len(fitting)+1)
		if i := slices.IndexFunc(fitting, func(run int) bool { return run >= 0 && run < len(t.claimed) && !t.claimed[run] }); i >= 0 {
			run = fitting[i]
		}
	}
	if run < 0 {
		t.findings.Misses = append(t.findings.Misses, miss)
		return claim{Miss: &miss}
	}
	t.claimed[run] = true
	return claim{Run: run}
}

func (t *runPlaying) Findings() cassette.Findings {
	findings := t.findings
	for run, claimed := range t.claimed {
		if !claimed {
			findings.Misses = append(findings.Misses, cassette.Divergence{Step: 1, Kind: cassette.Unused, Where: fmt.Sprintf("run %d (%.60s)", run+1, t.tasks[run])})
		}
	}
	return findings
}

func (t *runPlaying) Close() error { return nil }
