package mcp

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/cassette"
	"dshkit/core/agent"
)

func TestSummarize(t *testing.T) {
	const opening = `{"kind":"mcp","lane":"db","request":{"method":"tools/call","params":{"name":"q"}}`
	for rest, want := range map[string]Summary{
		`,"answer":{"result":{"content":[{"type":"text","text":"no"}],"isError":true}}}`: {Answer: "no", IsError: true},
		`,"answer":{"result":{"content":[{"type":"image"}]}}}`:                           {Answer: `{"content":[{"type":"image"}]}`},
		`,"answer":{"error":{"code":1,"message":"down"}}}`:                               {Answer: "down", IsError: true},
		`,"cancelled":true}`: {Answer: "(cancelled)"},
	} {
		want.Lane, want.Method, want.Title, want.Request = "db", "tools/call", "tools/call q", `{"name":"q"}`
		got, err := Summarize(cassette.Line{Data: []byte(opening + rest)})
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", rest, err, diff)
		}
	}
	for _, damage := range []string{`,"answer":{}}`, `,"answer":3}`, `,"during":[{}]}`, `,"after":[{"request":{}}]}`, ""} {
		if _, err := Summarize(cassette.Line{Data: []byte(opening + damage)}); err == nil {
			t.Errorf("%q was accepted", damage)
		}
	}
}

func TestHidingIsUndoneInThePlaceOfTheRecording(t *testing.T) {
	dir := t.TempDir()
	places := cassette.PlacesOf(agent.Task{Dir: dir, Root: dir})
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{dir, "file://", "/", " ", "%20", "%", "a", "{{", "}}", "{{cwd}}", "=", `"`, "文"}), 0, 6)
	rapid.Check(t, func(t *rapid.T) {
		text := quoted(strings.Join(pieces.Draw(t, "text"), ""))
		m := message("{" + text + ":[" + text + ",1e400]}")
		if got := m.hidden(places).restored(places); got != m {
			t.Fatalf("%s became %s", m, got)
		}
	})
}
