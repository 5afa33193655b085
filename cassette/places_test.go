package cassette

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

func placesAt(dir string) Places {
	return PlacesOf(agent.Task{Root: dir, Dir: dir, Temp: "/scratch/run", Grant: agent.Grant{Home: "/users/me/.dshkit", Vars: core.Vars{"HOME=/users/me"}}})
}

func TestHide(t *testing.T) {
	for text, want := range map[string]string{
		"at /users/me/app/a.go:3":           "at {{cwd}}/a.go:3",
		"in /users/me/app.":                 "in {{cwd}}.",
		"/users/me/app2 /users/me/app.v2":   "{{home}}/app2 {{home}}/app.v2",
		"/old/users/me/app":                 "/old/users/me/app",
		"file:///users/me/app":              "file://{{cwd}}",
		`cc -I/users/me/app "a\n/users/me"`: `cc -I{{cwd}} "a\n{{home}}"`,
		"{{cwd}} {{name}}":                  "{{=cwd}} {{name}}",
	} {
		if got := placesAt("/users/me/app").Hide(text); got != want {
			t.Errorf("Hide(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestATopLevelWorkspaceIsNotRewrittenInFiles(t *testing.T) {
	call := llm.ToolCall{Name: "write", Arguments: `{"file_path":"/app/Dockerfile","content":"WORKDIR /app"}`}
	got := placesAt("/srv/ci").RestoreCall(placesAt("/app").StoreCall(call), "")
	if want := `{"file_path":"/srv/ci/Dockerfile","content":"WORKDIR /app"}`; got.Arguments != want {
		t.Errorf("got %s, want %s", got.Arguments, want)
	}
}

func TestExpandUndoesHide(t *testing.T) {
	places := placesAt("/users/me/my app")
	pieces := rapid.SampledFrom([]string{"{", "{{", "=", "cwd}}", "{{home}}", "}}", "/users/me", "/my app", "/scratch/run", " ", "x", "."})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		if got := places.Expand(places.Hide(text)); got != text {
			t.Fatalf("%q was stored as %q and came back as %q", text, places.Hide(text), got)
		}
	})
}

func TestArgumentsThatAreNoObjectComeBackAsWritten(t *testing.T) {
	places := placesAt("/users/me/app")
	for _, arguments := range []string{``, `{"file_path":"/users/me/app/a`, `"quoted"`, `[1]`} {
		if got := places.RestoreCall(places.StoreCall(llm.ToolCall{Arguments: arguments}), "").Arguments; got != arguments {
			t.Errorf("%q came back as %q", arguments, got)
		}
	}
}
