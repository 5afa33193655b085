package cassette

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

const testSecret = "s3cretValue0123456789abc" // also valid base64

// exchange is one step of a conversation: what joined it, the reply, and the results.
type exchange struct {
	Instructions []addition
	Text         string
	Calls        []llm.ToolCall
	Results      []string
}

func anyConversation(dir string, extra ...string) *rapid.Generator[[]exchange] {
	pieces := append([]string{"a", " ", "\n", "\r\n", `"`, `\`, "字", "\u2028", "\x00", "{{cwd}}", "{{=", dir, "<<<<<<<", `{"kind":"eof"}`}, extra...)
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5), func(parts []string) string { return strings.Join(parts, "") })
	return rapid.Custom(func(t *rapid.T) []exchange {
		steps := make([]exchange, rapid.IntRange(1, 5).Draw(t, "steps"))
		for i := range steps {
			step := &steps[i]
			step.Text = text.Draw(t, "text")
			for _, file := range []string{"AGENTS.md", "sub/AGENTS.md"}[:rapid.IntRange(0, 2).Draw(t, "files")] {
				step.Instructions = append(step.Instructions, addition{file, text.Draw(t, "instructions")})
			}
			for range min(len(steps)-1-i, rapid.IntRange(1, 3).Draw(t, "calls")) {
				arguments, _ := json.Marshal(map[string]string{rapid.SampledFrom([]string{"command", "base64"}).Draw(t, "key"): text.Draw(t, "value")})
				step.Calls = append(step.Calls, llm.ToolCall{Name: "tool", Arguments: string(arguments)})
				step.Results = append(step.Results, text.Draw(t, "result"))
			}
		}
		return steps
	})
}

// converse goes through the steps under the task's Tap, and returns what came back from it.
func converse(ctx context.Context, task agent.Task, steps []exchange, live bool) (seen []exchange, err error) {
	var messages []llm.Message
	for _, step := range steps {
		script := exchange{}
		if live {
			script = step
		}
		for _, given := range step.Instructions {
			messages = append(messages, agent.Instructions(given.File, given.Text))
		}
		reply, err := task.Tap.Model("", llm.ModelFunc(func(context.Context, llm.Request) (llm.Reply, error) {
			return llm.Reply{Message: llm.Message{Role: llm.Assistant, Text: script.Text, Calls: script.Calls}}, nil
		})).Complete(ctx, llm.Request{Messages: messages})
		if err != nil {
			return nil, err
		}
		got := exchange{Instructions: step.Instructions, Text: reply.Message.Text, Calls: reply.Message.Calls}
		for i, call := range got.Calls {
			output, err := task.Tap.Tools("", tapped{call: func(context.Context, llm.ToolCall) (agent.Output, error) {
				return agent.Output{Text: script.Results[i]}, nil
			}}).Call(ctx, call)
			if err != nil {
				return nil, err
			}
			got.Results = append(got.Results, output.Text)
		}
		messages, seen = append(messages, reply.Message), append(seen, got)
	}
	return seen, nil
}

// conversationRig records and replays conversations in one folder.
type conversationRig struct {
	task agent.Task
	path string
}

func newConversationRig(t *testing.T) conversationRig {
	dir := t.TempDir()
	task := agent.Task{Root: dir, Dir: dir, Files: agent.FilesOf(dir), Emit: func(agent.Event) {}}
	task.Spec.Prompt, task.Grant.Vars = "task", core.Vars{"API_TOKEN=" + testSecret}
	return conversationRig{task, filepath.Join(dir, "c.jsonl")}
}

func (r conversationRig) record(t *rapid.T, steps []exchange) string {
	recorded, _, err := record(t.Context(), r.task, func(ctx context.Context, task agent.Task) (agent.Result, error) {
		_, err := converse(ctx, task, steps, true)
		return agent.Result{}, err
	})
	var lines strings.Builder
	if err != nil || recorded.write(&Writer{out: &lines, redactor: recorded.redactor}, r.path) != nil {
		t.Fatalf("not recorded: %v", err)
	}
	return `{"kind":"cassette","format":1}` + "\n" + lines.String() + `{"kind":"eof"}` + "\n"
}

func (r conversationRig) replay(t *rapid.T, file string, steps []exchange) (seen []exchange, err error) {
	if err := os.WriteFile(r.path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(r.path)
	if err != nil {
		return nil, err
	}
	standIn := StandIn{Cassette: loaded, Report: func(Findings) error { return nil }}
	_, err = standIn.Runner(func(ctx context.Context, task agent.Task) (_ agent.Result, err error) {
		seen, err = converse(ctx, task, steps, false)
		return agent.Result{}, err
	})(t.Context(), r.task)
	return seen, err
}

func TestAReplayGivesBackWhatWasRecorded(t *testing.T) {
	rig := newConversationRig(t)
	rapid.Check(t, func(t *rapid.T) {
		steps := anyConversation(rig.task.Dir).Draw(t, "conversation")
		file := rig.record(t, steps)
		if again := rig.record(t, steps); again != file {
			t.Fatalf("the same traffic gave other bytes:\n%s", cmp.Diff(file, again))
		}
		saved := rapid.SampledFrom([]string{
			file, "\uFEFF" + file, strings.ReplaceAll(file, "\n", "\r\n"), strings.TrimSpace(file), "\n" + strings.ReplaceAll(file, "\n", "\n \n"),
		}).Draw(t, "saved")
		seen, err := rig.replay(t, saved, steps)
		if diff := cmp.Diff(steps, seen, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(llm.ToolCall{}, "ID")); err != nil || diff != "" {
			t.Fatalf("%v\n%s", err, diff)
		}
	})
}

func TestAChangedInstructionDivergesAtItsStep(t *testing.T) {
	rig := newConversationRig(t)
	rapid.Check(t, func(t *rapid.T) {
		steps := anyConversation(rig.task.Dir).Draw(t, "conversation")
		file, at := rig.record(t, steps), rapid.IntRange(0, len(steps)-1).Draw(t, "step")
		steps[at].Instructions = append(steps[at].Instructions, addition{"new/AGENTS.md", "Be brief."})
		want := &Divergence{Step: at + 1, Kind: OtherRequest, Where: "new/AGENTS.md"}
		if _, err := rig.replay(t, file, steps); err == nil || err.Error() != want.Error() {
			t.Fatalf("got %v, want %v", err, want)
		}
	})
}

func TestACassetteThatLacksAPartIsRefused(t *testing.T) {
	rig := newConversationRig(t)
	rapid.Check(t, func(t *rapid.T) {
		steps := anyConversation(rig.task.Dir).Draw(t, "conversation")
		file := strings.TrimSpace(rig.record(t, steps))
		lines := strings.Split(file, "\n")
		gone := rapid.IntRange(0, len(lines)-1).Draw(t, "line")
		for _, damaged := range []string{file[:rapid.IntRange(0, len(file)-1).Draw(t, "length")], strings.Join(slices.Delete(lines, gone, gone+1), "\n")} {
			if _, err := rig.replay(t, damaged, steps); !core.HasCode(err, core.BadCassette) {
				t.Fatalf("got %v for:\n%s", err, damaged)
			}
		}
	})
}

func TestNoSecretIsStoredAndTheRequestsStillMatch(t *testing.T) {
	rig := newConversationRig(t)
	rapid.Check(t, func(t *rapid.T) {
		steps := anyConversation(rig.task.Dir, testSecret, testSecret).Draw(t, "conversation")
		file := rig.record(t, steps)
		if strings.Contains(file, testSecret) {
			t.Fatalf("the secret is in:\n%s", file)
		}
		if _, err := rig.replay(t, file, steps); err != nil {
			t.Fatalf("%v, of:\n%s", err, file)
		}
	})
}
