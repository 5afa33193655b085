package cassette

import (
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
// A run that a signal or a failure cuts short is saved beside it instead.
func Record(path string, header Header, next agent.Runner) agent.Runner {
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		recorded, result, err := record(ctx, task, next)
		if !endedByItself(err) {
			task.Emit(agent.Warned{Message: recorded.savePartial(path, header)})
			return result, err
		}
		return result, task.AlsoFailed(err, Save(path, header, recorded.redactor, recorded.entries(path)))
	}
}

// RecordInto returns a runner that hands deliver each run as lines of the cassette
// at path. With a failure, the lines are those of a run that it cut short, or none.
func RecordInto(path string, deliver func(lines []byte, failure error) error, next agent.Runner) agent.Runner {
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		recorded, result, err := record(ctx, task, next)
		var cutShort error
		if !endedByItself(err) {
			cutShort = err
		}
		if cutShort != nil && !recorded.hasReply() {
			return result, task.AlsoFailed(err, deliver(nil, cutShort))
		}
		var lines bytes.Buffer
		if failure := recorded.write(&Writer{out: &lines, redactor: recorded.redactor}, path); failure != nil {
			return result, task.AlsoFailed(err, errors.Join(failure, deliver(nil, failure)))
		}
		return result, task.AlsoFailed(err, deliver(lines.Bytes(), cutShort))
	}
}

// CheckReplaceable refuses to record over a file that is something else.
func CheckReplaceable(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !startsAsCassette(path) {
		return core.Errorf(core.Usage, "%s exists and is not a cassette", path).WithHint("name another file, or remove that one")
	}
	return nil
}

// endedByItself tells the endings that a run comes to by itself from those,
// such as a signal or an outage, that must not replace a good cassette.
func endedByItself(err error) bool {
	status := agent.StatusOf(err)
	return isUnproven(err) || status == agent.Completed || status == agent.Limited || status == agent.TimedOut
}

// recorder is the agent.Tap that keeps a run as it happens. That stays in memory until the run is over, when
// all that is secret is known: the run itself may have written a .env file.
type recorder struct {
	task     agent.Task
	redactor *redact.Redactor // knows the secrets of both the start and the end

	mu       sync.Mutex
	lanes    map[string][]*madeStep
	checks   []madeCheck
	order    []string // see inOrder
	mcpTools []llm.ToolSpec

	ending     *core.Error
	lastEdits  []change.Edit
	lastDenied []agent.Denial

	foldersNoted   sync.Once
	foldersAtStart map[string]bool // whether each was ignored
	madeFolders    []string

	// Set for a run that was imported from a log, of which less is known.
	byOrder bool
	effects effectsKnown

	compactions map[string][]agent.Compaction // by lane, since its last reply
}

type madeStep struct {
	added   []addition
	reply   llm.Reply
	outputs []agent.Output

	compactions []agent.Compaction
}

// record runs the task, and returns what there is of it however it ends.
func record(ctx context.Context, task agent.Task, next agent.Runner) (*recorder, agent.Result, error) {
	task = shareable(task)
	r := &recorder{task: task, lanes: map[string][]*madeStep{}, redactor: task.Redactor()}
	task.Tap = r
	result, err := next(ctx, task)
	r.redactor = redact.Join(r.redactor, task.Redactor())

	r.lastDenied = result.Denied
	for output := range r.outputs {
		r.lastDenied = r.lastDenied[min(len(output.Denied), len(r.lastDenied)):]
	}
	// With no tracker the run cannot write, and what a gate has not accepted never left the copy.
	if task.Changes != nil && task.Gate == nil {
		var unseen error
		if r.lastEdits, unseen = task.Changes.Step(context.WithoutCancel(ctx)); unseen != nil && endedByItself(err) {
			err = unseen
		}
	}
	r.ending, r.madeFolders = core.AsError(err), r.newFolders()
	return r, result, err
}

func (r *recorder) hasReply() bool { return len(r.lanes[""]) > 0 }

// savePartial keeps the replies that were paid for, and says what became of the recording.
func (r *recorder) savePartial(path string, header Header) string {
	notWritten := filepath.Base(path) + " was not written, because the run was cut short"
	if !r.hasReply() {
		return notWritten
	}
	partial, err := SavePartial(path, header, r.redactor, r.entries(path))
	if err != nil {
		return fmt.Sprintf("%s; %v", notWritten, err)
	}
	return fmt.Sprintf("%s; the steps so far are in %s", notWritten, filepath.Base(partial))
}

func (r *recorder) outputs(yield func(agent.Output) bool) {
	for _, taken := range r.checks {
		if !yield(taken.Output) {
			return
		}
	}
	for _, lane := range slices.Sorted(maps.Keys(r.lanes)) {
		for _, step := range r.lanes[lane] {
			for _, output := range step.outputs {
				if !yield(output) {
					return
				}
			}
		}
	}
}

// Model implements agent.Tap.
func (r *recorder) Model(lane string, live llm.Model) llm.Model {
	return llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		reply, err := live.Complete(ctx, request)
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.lanes[lane] = append(r.lanes[lane], &madeStep{added: additions(request), compactions: r.compactionsOf(lane), reply: reply})
			r.order = append(r.order, lane)
		}
		return reply, err
	})
}

// Tools implements agent.Tap.
func (r *recorder) Tools(lane string, live agent.Toolbox) agent.Toolbox {
	return tapped{Toolbox: r.notingTools(live), call: func(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
		if !isReadOnly(call.Name) {
			r.noteFolders()
		}
		output, err := live.Call(ctx, call)
		if err == nil {
			r.answered(lane, output)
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
