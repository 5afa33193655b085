package cassette

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/core/redact"
)

// Update makes a suite bring its cassettes up to date.
type Update struct {
	Offline bool // accept new instruction text, keep the replies, and record nothing
	// Connect is called only when a cassette is about to be recorded.
	Connect func(model string) (llm.Endpoint, error)
}

// update acts on how the test ended, and returns what is still wrong after that.
func (t *suiteCase) update(ctx context.Context, tested error) error {
	header := t.cassette.Header
	for _, pattern := range t.Playback.Ignore {
		if !slices.Contains(header.Ignore, pattern) {
			header.Ignore = append(slices.Clip(header.Ignore), pattern)
		}
	}
	var err error
	switch {
	case tested == nil && len(t.reworded) == 0 && len(header.Ignore) == len(t.cassette.Header.Ignore):
		return nil
	case tested == nil:
		err = t.amend(header)
	case t.outcome.Divergence == nil:
		return tested
	case t.Update.Offline:
		return core.AsError(tested).WithHint("--offline accepts only new instruction text; leave it out to record again")
	default:
		err = t.recordAgain(ctx, header)
	}
	if err == nil {
		t.outcome.Status = Updated
	}
	return err
}

// amend writes the cassette with another header and the reworded instructions, and all else as it was.
func (t *suiteCase) amend(header Header) error {
	task, err := t.workspaceTask()
	if err != nil {
		return err
	}
	return t.replace(header, task.Redactor(), func(w *Writer) error {
		_, err := Scan(t.cassette.Path, func(line Line) error {
			added, reworded := t.reworded[line.Number]
			if !reworded {
				return w.Write(jsontext.Value(line.Data))
			}
			var entry modelEntry
			if err := line.Decode(&entry); err != nil {
				return err
			}
			entry.Add = added
			return w.Write(entry)
		})
		return err
	})
}

func (t *suiteCase) recordAgain(ctx context.Context, header Header) error {
	run := t.cassette.Runs[0]
	if err := t.checkRecordable(run); err != nil {
		return err
	}
	task, err := t.workspaceTask()
	if err != nil {
		return err
	}
	if task.Grant.Endpoint, err = t.Update.Connect(run.Complete(task.Spec, task).Model); err != nil {
		return err
	}
	copied, err := newWorkCopy(ctx, task, t.cassette, Everything())
	if err != nil {
		return err
	}
	defer copied.remove()
	task = run.limiting(run.asked(copied.task))
	task.Outputs = t.cassette.outputs(task.Root) // the suite's own are no part of the recording

	recorded, result, err := record(ctx, task, t.Run)
	t.outcome.LiveCalls += result.Steps + result.ToolCalls
	if !endedByItself(err) && recorded.hasReply() {
		t.outcome.note(recorded.savePartial(t.cassette.Path, header))
	}
	if err != nil && !run.endsWith(err) {
		return notUpdated(err)
	}
	t.outcome.Steps, t.outcome.TokensSaved, t.outcome.DriftedFiles = result.Steps, new(int64(0)), copied.drifted
	return t.replace(header, recorded.redactor, recorded.entries(t.cassette.Path))
}

func (t *suiteCase) checkRecordable(run *Run) error {
	var reason string
	switch {
	case len(t.cassette.Runs) > 1:
		reason = "it holds several runs, each of which builds on the last"
	case run.start.Effects == effectsUnknown:
		reason = "it does not know what the run did to files, so they cannot be set back"
	case len(run.start.Tools) > 0 && len(t.Task.Grant.Servers) == 0:
		reason = "it was recorded with MCP servers, and no --mcp-config names them"
	case run.start.Gated:
		reason = "it was recorded with a gate"
	case redact.HasMarker(run.start.spec().Message()):
		reason = "a secret was taken out of its task"
	default:
		return nil
	}
	return core.Errorf(core.Rejected, "not updated: %s", reason).WithHint("record or import it anew; --update --offline can accept new instruction text")
}

// endsWith reports whether err is how the recorded run ended too. A limit on
// cost never is: that one belongs to the whole suite.
func (r *Run) endsWith(err error) bool {
	return r.end.Error != nil && r.end.Error.Code != core.MaxCost && core.HasCode(err, r.end.Error.Code)
}

// replace overwrites the cassette only with one that has been read back and found fit.
func (t *suiteCase) replace(header Header, redactor *redact.Redactor, entries func(*Writer) error) error {
	var draft bytes.Buffer
	if err := entries(&Writer{out: &draft, redactor: redactor}); err != nil {
		return err
	}
	next := runReader{header: &header}
	if err := eachLineOf("the new cassette", bytes.NewReader(draft.Bytes()), next.read); err != nil {
		return err
	}
	if t.cassette.Runs[0].changesFiles() && !next.whole[0].changesFiles() {
		return core.Errorf(core.Rejected, "not updated: the new run changed no file, and the recorded one did").
			WithHint("if that is right, record it with `dshkit run TASK --record FILE`")
	}
	return Save(t.cassette.Path, header, redactor, func(w *Writer) error {
		_, err := draft.WriteTo(w.out)
		return err
	})
}

func (r *Run) changesFiles() bool {
	return len(r.net.changed()) > 0 || len(r.redacted) > 0 || slices.ContainsFunc(r.net.touched(), func(edit change.Edit) bool {
		return edit.Omitted != "" && edit.Omitted != change.Ignored && edit.Omitted != change.Outside
	})
}

// notUpdated drops the hint of a limit, which speaks of resuming a session that was never logged.
func notUpdated(err error) error {
	failure := core.AsError(fmt.Errorf("not updated: %w", err))
	if failure.Code == core.MaxCost {
		return failure.WithHint("raise --max-cost; what was updated is not recorded again")
	} else if endedByItself(err) {
		return failure.WithHint("for other limits than the recorded ones, use `dshkit run TASK --record FILE`")
	}
	return failure
}
