package cassette

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/core/redact"
)

// Record returns a runner that also writes each run to the cassette at path.
func Record(path string, header Header, next agent.Runner) agent.Runner {
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		take, result, err := record(ctx, task, next)
		if !worthKeeping(err) {
			task.Emit(agent.Warned{Message: fmt.Sprintf("%s was not written, because the run did not reach an end of its own", filepath.Base(path))})
			return result, err
		}
		return result, task.AlsoFailed(err, take.save(path, header))
	}
}

// RecordInto returns a runner that hands deliver each run as lines of the
// cassette at path, or else the accident that ended it.
func RecordInto(path string, deliver func(lines []byte, accident error) error, next agent.Runner) agent.Runner {
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		take, result, err := record(ctx, task, next)
		if !worthKeeping(err) {
			return result, task.AlsoFailed(err, deliver(nil, err))
		}
		var lines bytes.Buffer
		w := &Writer{out: bufio.NewWriter(&lines), redactor: redact.Join(take.redactors...)}
		accident := errors.Join(take.write(w, path), w.out.Flush())
		return result, task.AlsoFailed(err, errors.Join(accident, deliver(lines.Bytes(), accident)))
	}
}

// CheckReplaceable refuses to record over a file that is something else.
func CheckReplaceable(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !startsAsCassette(path) {
		return core.Errorf(core.Usage, "%s exists and is not a cassette", path).WithHint("name another file, or remove that one")
	}
	return nil
}

// worthKeeping tells the endings that a run comes to by itself from accidents,
// such as a signal or an outage, which must not replace a good cassette.
func worthKeeping(err error) bool {
	status := agent.StatusOf(err)
	return isUnproven(err) || status == agent.Completed || status == agent.Limited || status == agent.TimedOut
}

// take is a run as it happened. It stays in memory until the run is over, when
// all that is secret is known: the run itself may have written a .env file.
type take struct {
	task      agent.Task
	redactors []*redact.Redactor

	mu       sync.Mutex
	lanes    map[string][]*takenStep
	checks   []takenCheck
	order    []string // see inOrder
	mcpTools []llm.ToolSpec

	ending     *core.Error
	lastEdits  []change.Edit
	lastDenied []agent.Denial

	// Of a take that was read from a log, which knows less than a recorder does.
	byOrder bool
	effects effectsKnown

	compactions map[string][]agent.Compaction // by lane, since its last reply
}

type takenStep struct {
	added   []addition
	reply   llm.Reply
	outputs []agent.Output

	compactions []agent.Compaction
}

func record(ctx context.Context, task agent.Task, next agent.Runner) (*take, agent.Result, error) {
	task = shareable(task)
	t := &take{task: task, lanes: map[string][]*takenStep{}}
	t.learnSecrets()
	task.Tap = t
	result, err := next(ctx, task)
	if !worthKeeping(err) {
		return nil, result, err
	}
	t.learnSecrets()
	t.ending = core.AsError(err)

	t.lastDenied = result.Denied
	for output := range t.outputs {
		t.lastDenied = t.lastDenied[len(output.Denied):]
	}
	if task.Changes == nil || task.Gate != nil { // it cannot write, or what the gate has not accepted never left the copy
		return t, result, err
	}
	var stepErr error
	if t.lastEdits, stepErr = task.Changes.Step(context.WithoutCancel(ctx)); stepErr != nil {
		return nil, result, stepErr
	}
	return t, result, err
}

func (t *take) learnSecrets() {
	t.redactors = append(t.redactors, t.task.Redactor())
}

func (t *take) outputs(yield func(agent.Output) bool) {
	for _, taken := range t.checks {
		if !yield(taken.Output) {
			return
		}
	}
	for _, lane := range slices.Sorted(maps.Keys(t.lanes)) {
		for _, step := range t.lanes[lane] {
			for _, output := range step.outputs {
				if !yield(output) {
					return
				}
			}
		}
	}
}

// Model implements agent.Tap.
func (t *take) Model(lane string, live llm.Model) llm.Model {
	return llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		reply, err := live.Complete(ctx, request)
		if err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.lanes[lane] = append(t.lanes[lane], &takenStep{added: additions(request), compactions: t.compactionsOf(lane), reply: reply})
			t.order = append(t.order, lane)
		}
		return reply, err
	})
}

// Tools implements agent.Tap.
func (t *take) Tools(lane string, live agent.Toolbox) agent.Toolbox {
	return tapped{Toolbox: t.notingTools(live), call: func(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
		output, err := live.Call(ctx, call)
		if err == nil {
			t.answered(lane, output)
		}
		return output, err
	}}
}

// tapped is a toolbox whose calls go elsewhere.
type tapped struct {
	agent.Toolbox
	call func(context.Context, llm.ToolCall) (agent.Output, error)
}

func (t tapped) Call(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
	return t.call(ctx, call)
}
