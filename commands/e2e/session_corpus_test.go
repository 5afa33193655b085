//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestShowGivesTheFiguresOfEveryLog(t *testing.T) {
	root, _ := filepath.Abs("../shared/corpus")
	fixtures, err := os.ReadFile(filepath.Join(root, "dsh-sessions/expected.json"))
	if err != nil {
		t.Skip("the corpus is absent")
	}
	t.Parallel()
	r := newRig(t)
	written, err := os.ReadFile(filepath.Join(root, "dsh-written/expected.jsonl"))
	r.must(err)
	kinds := []string{"input", "cacheRead", "cacheWrite", "output"}
	check := func(log string, want map[string]any) {
		show := r.command()
		show.Args = []string{"dshkit", "session", "show", "--json", filepath.Join(root, log)}
		shown := gjson.Parse(show.start().exits(0).stdout.String())
		for path, value := range want {
			r.equal(log+": "+path, shown.Get(path).String(), fmt.Sprint(value))
		}
	}
	for name, figures := range gjson.ParseBytes(fixtures).Map() {
		want := map[string]any{"prompts": figures.Get("userMessages"), "complete": true}
		for _, key := range []string{"generation", "events", "inheritedEvents", "turns", "toolCalls", "lastTurnEnd"} {
			want[key] = figures.Get(key)
		}
		for _, kind := range kinds {
			want["usage."+kind+"Tokens"] = figures.Get("tokens."+kind).Int() + figures.Get("compactionTokens."+kind).Int()
		}
		check(filepath.Join("dsh-sessions", name), want)
	}
	for line := range strings.Lines(string(written)) {
		figures := gjson.Parse(line)
		want := map[string]any{"id": figures.Get("id"), "toolCalls": figures.Get("toolCalls"), "complete": !figures.Get("tornFrame").Bool()}
		if want["lastTurnEnd"] = figures.Get("end"); figures.Get("end").Str == "interrupted" { // as dsh's loader calls an open turn
			want["lastTurnEnd"], want["status"] = "", "unfinished"
		}
		for _, kind := range kinds {
			want["usage."+kind+"Tokens"] = figures.Get("usage." + kind + "Tokens").Int()
		}
		check(filepath.Join("dsh-written", figures.Get("file").Str), want)
	}
}
