package proxy

import (
	"context"
	"net/http"
	"strings"
	"time"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/agent"
)

const jointVariable = "DSHKIT_CASSETTE"

// Joint is a command's way into the cassette of the program that started it.
type Joint struct {
	Replaying bool
	Path      string
	Upstream  string // the real endpoint, while recording

	Ignore          []string
	ByOrder, Strict bool

	url string
}

// Join returns the cassette that this process runs inside, or nil.
func Join(vars core.Vars) (*Joint, error) {
	joint := &Joint{url: vars.Get(jointVariable)}
	if joint.url == "" {
		return nil, nil
	}
	return joint, joint.call("", nil, joint)
}

// URL is where a track is served.
func (j *Joint) URL(track string) string { return j.url + jointPrefix + track }

func (j *Joint) call(path string, request, answer any) error {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	if cassette.Call(client, j.URL(path), request, answer) != nil {
		return core.Errorf(core.Transport, "the cassette that %s names does not answer", jointVariable).
			WithHint("that variable is only good while `dshkit cassette record` or `replay` runs")
	}
	return nil
}

// Record returns a runner whose runs go into the cassette, tools and effects included.
func (j *Joint) Record(next agent.Runner) agent.Runner {
	recorder := cassette.RecordInto(j.Path, func(lines []byte, ending error) error {
		return j.call(runsTrack+"/", recordedRun{Lines: string(lines), Accident: core.AsError(ending)}, &struct{}{})
	}, next)
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		// Past the host, or the model's replies would be recorded twice.
		if endpoint := &task.Grant.Endpoint; strings.HasPrefix(endpoint.BaseURL, j.url) {
			endpoint.BaseURL = j.upstream(strings.TrimPrefix(endpoint.BaseURL, j.url))
		}
		if err := j.call(runsTrack+"/begin", struct{}{}, &struct{}{}); err != nil {
			return agent.Result{Model: task.Spec.Model}, err
		}
		return recorder(ctx, task)
	}
}

// Outside returns vars for a program that a replay will not start, and that so must not join the cassette.
func (j *Joint) Outside(vars core.Vars) core.Vars {
	const endpoint = "DEEPSEEK_BASE_URL"
	if suffix, ours := strings.CutPrefix(vars.Get(endpoint), j.url); ours {
		vars = vars.With(endpoint + "=" + j.upstream(suffix))
	}
	return vars.Without(func(name string) bool { return strings.HasPrefix(vars.Get(name), j.url) })
}

func (j *Joint) upstream(suffix string) string {
	if base := strings.TrimSuffix(j.Upstream, "/"); !strings.HasSuffix(base, suffix) {
		return base + suffix
	}
	return j.Upstream
}

// Replay returns a runner that stands in for the cassette's runs, each of which is played once.
func (j *Joint) Replay(next agent.Runner) (agent.Runner, error) {
	tape, err := cassette.Load(j.Path)
	if err != nil {
		return nil, err
	}
	tape.Header.Ignore = j.Ignore
	return cassette.StandIn{
		Cassette: tape,
		Playback: cassette.Playback{ByOrder: j.ByOrder, Strict: j.Strict},
		Choose: func(fitting []int) (int, error) {
			var claimed claim
			if err := j.call(runsTrack+"/claim", fitting, &claimed); err != nil || claimed.Miss == nil {
				return claimed.Run, err
			}
			return 0, claimed.Miss.AsError()
		},
		Report: func(findings cassette.Findings) error { return j.call(runsTrack+"/played", findings, &struct{}{}) },
	}.Runner(next), nil
}
