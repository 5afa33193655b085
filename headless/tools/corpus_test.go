package tools

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tidwall/gjson"

	"dshkit/core/agent"
)

func TestCallsFromRealSessionsAreUnderstood(t *testing.T) {
	logs, _ := doublestar.FilepathGlob("../../../shared/corpus/dsh-sessions/v*/*/*.jsonl")
	if len(logs) == 0 {
		t.Skip("the corpus of dsh sessions is not beside this checkout")
	}
	calls := 0
	for _, log := range logs {
		data, err := os.ReadFile(log)
		b := newBench(t, nil)
		b.must(err)
		// Commands that strangers wrote are decoded, and ":" runs in their place.
		b.tools[slices.IndexFunc(b.tools, func(t tool) bool { return t.name == "bash" })].run = taking(
			func(ctx context.Context, args bashArgs) (agent.Output, error) {
				if args.Command != "" {
					args.Command = ":"
				}
				return b.bash(ctx, args)
			})
		refusedByDsh := gjson.GetBytes(data, `..#(data.error.code=="INVALID_ARGS")#.data.message.source.callId`).Raw
		for _, call := range gjson.GetBytes(data, `..#(type=="tool/call")#.data`).Array() {
			name, arguments := call.Get("name").Str, strings.ReplaceAll(call.Get("arguments").Str, "{{cwd}}", filepath.ToSlash(b.dir))
			if _, err := b.find(name); err != nil {
				continue
			}
			calls++
			if out := b.raw(name, arguments); out.Code == invalidArgs && !strings.Contains(refusedByDsh, call.Get("callId").Raw) {
				t.Errorf("%s: %s %s: %s", log, name, arguments, out.Text)
			}
		}
	}
	if t.Logf("%d calls in %d logs", calls, len(logs)); calls < 60 {
		t.Error("the corpus holds more calls than that")
	}
}
