package batch

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/agent"
)

func parse(text string) ([]*Task, error) {
	return Parse("f.yaml", core.DecodeText([]byte(text)), map[string]Kind{"hold": Switch, "var": List, "model": Single, "verify": Single, "schema": Single})
}

func TestParseNamesTheLineOfAMistake(t *testing.T) {
	const first = "- id: a\n  task: x\n- id: b\n"
	for text, want := range map[string]string{
		"":                                           "f.yaml:1: there are no tasks",
		"tasks: []":                                  "f.yaml:1: this is not a list",
		"- id: a\r  verify: ! x":                     "f.yaml:2: YAML takes the !",
		"- just text":                                "f.yaml:1: a task must have keys",
		"- task: x":                                  "f.yaml:1: this task has no id",
		"- id: a.b":                                  `f.yaml:1: "a.b" cannot be an id`,
		"- id: a\n- id: a":                           "f.yaml:2: the id a is already that of the task on line 1",
		first + "---\n- id: c":                       "f.yaml:4: a second document",
		first + "  id: c":                            `f.yaml:4: mapping key "id" already defined`,
		first + "  task: a: b":                       "f.yaml:4: mapping values",
		"- id: a: b":                                 "f.yaml:1: mapping values",
		"- id: 'a\n- id: b\n":                        "f.yaml:1: found unexpected end of stream",
		first + "  task: *.go\n- id: c":              "f.yaml:4: did not find expected alphabetic",
		first + "  task: *all\n- id: c":              "f.yaml:4: unknown anchor",
		first + "  task: \x1b[1m\n- id: c":           "f.yaml:4: control characters",
		first + "  task: 'a' b\n- id: c":             "f.yaml:4: did not find expected key",
		first + "  needs: [a\n- id: c":               "f.yaml:4: did not find expected ','",
		first + "  task: \"a\n   b\"\n task: c":      "f.yaml:6: did not find expected '-'",
		first + "  modelx: x":                        `f.yaml:4: a task has no key "modelx" did you mean model?`,
		first + "  needs: [c]":                       `f.yaml:4: b needs "c"`,
		first + "  needs: b":                         "f.yaml:4: there is a cycle: b needs b",
		first + "  retries: -1":                      "f.yaml:4: retries cannot be",
		first + "  hold: maybe":                      "f.yaml:4: hold must be true or false",
		first + "  model: [x]":                       "f.yaml:4: model takes text",
		first + "  model:":                           "f.yaml:4: model needs a value",
		first + "  task: fix bug #12 now":            "f.yaml:4: YAML takes #12 for",
		first + "  verify: !grep x":                  "f.yaml:4: YAML takes the !",
		first + "  verify: ! grep x":                 "f.yaml:4: YAML takes the !",
		first + "  task: x {{a.answer}}":             "f.yaml:4: b uses {{a.answer}}, but does not need a",
		first + "  task: x {{a.anwser}}":             "f.yaml:4: {{a.anwser}} is not a known placeholder",
		first + "  verify: x {{a.answer}}":           "f.yaml:4: {{a.answer}} cannot stand here",
		first + "  var: x{{a.answer}}=1":             "f.yaml:4: {{a.answer}} cannot stand here",
		first + "  needs: a\n  task: x {{a.output}}": "f.yaml:5: a has no schema",
	} {
		_, err := parse(text)
		if failure := core.AsError(err); failure.ExitStatus() != core.ExitUsage || !strings.HasPrefix(failure.Message+" "+failure.Hint, want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestParseKeepsValuesAsWritten(t *testing.T) {
	tasks, err := parse("\ufeff- &a {id: 1, model: 1.10, hold: yes}\r\n- <<: *a\r\n  id: 010\r\n  hold: false #off\r\n  var: {名: '${{ x.y }}'}")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]Option{{"model", "1.10", 1}, {"var", "名=${{ x.y }}", 5}}, tasks[1].Options); diff != "" || tasks[1].ID != "010" {
		t.Error(tasks[1].ID, diff)
	}
}

func TestATaskFollowsAllThatItsNeedsNeed(t *testing.T) {
	tasks, err := parse("- {id: c, needs: b, task: '{{a.answer}}'}\n- {id: b, needs: a}\n- {id: a}\n- {id: alone}")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, task := range tasks {
		for _, other := range tasks {
			if task.Follows(other) {
				got = append(got, task.ID+other.ID)
			}
		}
	}
	if diff := cmp.Diff([]string{"cb", "ca", "ba"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestQuotedAnswersAreBounded(t *testing.T) {
	task := &Task{ID: "b", Text: strings.Repeat("{{a.answer}}", 20)}
	result := []byte(`{"answer":"` + strings.Repeat("x", 1<<20) + `"}`)
	if _, err := task.filled(func(string) []byte { return result }); !core.HasCode(err, core.TooLarge) {
		t.Errorf("got %v, want too_large", err)
	}
}

func TestTasksWaitForTheirNeedsAndTheirFolders(t *testing.T) {
	state, err := OpenState(t.TempDir(), "f.yaml", "/", "")
	if err != nil {
		t.Fatal(err)
	}
	defer state.Close()
	rapid.Check(t, func(t *rapid.T) {
		var tasks []*Task
		want := map[string]agent.Status{}
		for i := range rapid.IntRange(0, 8).Draw(t, "tasks") {
			task := &Task{ID: fmt.Sprint(i), Folders: rapid.SliceOfN(rapid.SampledFrom([]string{"/a/", "/a/b/", "/ab/"}), 0, 1).Draw(t, "folders")}
			task.Lock = rapid.SampledFrom([]string{"", "db", "site"}).Draw(t, "lock")
			want[task.ID] = rapid.SampledFrom([]agent.Status{agent.Completed, agent.Failed}).Draw(t, "status")
			for _, earlier := range tasks {
				if rapid.IntRange(0, 3).Draw(t, "needs") == 3 {
					if task.Needs = append(task.Needs, earlier); want[earlier.ID] != agent.Completed {
						want[task.ID] = Skipped
					}
				}
			}
			tasks = append(tasks, task)
		}
		watch := &watcher{jobs: rapid.IntRange(1, 4).Draw(t, "jobs"), want: want}
		batch := Batch{
			Jobs: watch.jobs, State: state, Attempt: watch.attempt, Ended: func(*Outcome) {},
			Inputs: func(context.Context, *Task) (string, error) { return "", nil },
		}
		outcomes, _ := batch.Run(context.Background(), rapid.Permutation(tasks).Draw(t, "order"))
		got := map[string]agent.Status{}
		for _, outcome := range outcomes {
			got[outcome.ID] = outcome.Status
		}
		if diff := cmp.Diff(want, got); diff != "" || len(watch.faults) > 0 {
			t.Fatal(diff, watch.faults)
		}
	})
}

// A watcher stands in for the runs, and notes each one that starts when it should not.
type watcher struct {
	jobs int
	want map[string]agent.Status

	mu            sync.Mutex
	running       []*Task
	ended, faults []string
}

func (w *watcher) attempt(_ context.Context, task *Task) (jsontext.Value, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	early := slices.ContainsFunc(task.Needs, func(need *Task) bool { return !slices.Contains(w.ended, need.ID) })
	clashes := slices.ContainsFunc(w.running, func(other *Task) bool {
		a, b := strings.Join(task.Folders, ""), strings.Join(other.Folders, "")
		return task.Lock != "" && task.Lock == other.Lock || a != "" && b != "" && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
	})
	if early || clashes || len(w.running) == w.jobs {
		w.faults = append(w.faults, task.ID)
	}
	w.running = append(w.running, task)
	w.mu.Unlock()
	runtime.Gosched()
	w.mu.Lock()
	w.running, w.ended = slices.DeleteFunc(w.running, func(other *Task) bool { return other == task }), append(w.ended, task.ID)
	if w.want[task.ID] == agent.Failed {
		return nil, core.Errorf(core.Auth, "refused")
	}
	return jsontext.Value("{}"), nil
}
