package proxy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dshkit/core"
)

func TestOnlyRequestsWithTheSecretReachATrack(t *testing.T) {
	named := func(track string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, track, " ", r.URL.Path) })
	}
	h := &host{secret: "/s3cret", model: named("model"), mcp: named("mcp"), runs: named("runs")}
	const refused = "404 page not found\n"
	for path, want := range map[string]string{
		"/s3cret/v1/messages":        "model /v1/messages",
		"/s3cret/.dshkit/mcp/notes":  "mcp /notes",
		"/s3cret/.dshkit/runs/claim": "runs /claim",
		"/v1/messages":               refused,
		"/s3cre":                     refused,
		"/.dshkit/":                  refused,
	} {
		answer := httptest.NewRecorder()
		h.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, path, nil))
		if got := answer.Body.String(); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestAReplayedProgramHasNoKeyAndNoWayRound(t *testing.T) {
	const url = "http://host.invalid/s3cret"
	vars := (&host{joint: Joint{Replaying: true}}).programVars(core.Vars{"DEEPSEEK_API_KEY=real", "DEEPSEEK_SEARCH_BASE_URL=elsewhere", "no_proxy=.internal"}, url)
	for name, want := range map[string]string{
		"DEEPSEEK_API_KEY":         "dshkit-replay-needs-no-key",
		"DEEPSEEK_BASE_URL":        url,
		"DEEPSEEK_SEARCH_BASE_URL": url + "/anthropic/v1",
		"NO_PROXY":                 ".internal,127.0.0.1",
		"no_proxy":                 ".internal,127.0.0.1",
	} {
		if got := vars.Get(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestAProgramOutsideTheCassetteHasNoWayIn(t *testing.T) {
	joint := Joint{url: "http://host.invalid/s3cret", Upstream: "http://service.invalid"}
	vars := joint.Outside((&host{}).programVars(core.Vars{"NO_PROXY=*"}, joint.url))
	got := []string{vars.Get("DEEPSEEK_BASE_URL"), vars.Get("DEEPSEEK_SEARCH_BASE_URL"), vars.Get(jointVariable)}
	if diff := cmp.Diff([]string{joint.Upstream, "", ""}, got); diff != "" {
		t.Error(diff)
	}
}
