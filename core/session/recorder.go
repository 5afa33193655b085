package session

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/billing"
	"dshkit/core/llm"
)

// recorder logs the events of a run. Rows gather in memory and reach the file just
// before anything that takes time or has an effect, so a kill loses nothing that was acted on.
type recorder struct {
	*writer
	log *logFile
	now func() time.Time
	by  author

	began    bool
	asked    *llm.Request // the last request of this run, without its messages
	retryID  string       // of this step
	retries  int          // of this step, which has more than one request if it compacts
	retry    *retryRef    // the retry that is being waited for
	retryDue int64
}

type requestHeader struct {
	Config struct {
		author
		Effort llm.Effort `json:"reasoningEffort,omitzero"`
	} `json:"config"`
	Tools []llm.ToolSpec `json:"tools,omitempty"`
}

type retryRef struct {
	RetryID string `json:"retryId"`
	place
	Retry int `json:"retry"`
}

type retryData struct {
	retryRef
	Provider   string   `json:"provider"`
	Mode       string   `json:"mode"`
	PolicyKey  string   `json:"policyKey"`
	MaxRetries int      `json:"maxRetries,omitzero"`
	DelayMs    int64    `json:"delayMs"`
	Failure    *Failure `json:"failure"`
}

type todosData struct {
	Todos []struct {
		Content string `json:"content"`
		Status  string `json:"status"`
	} `json:"todos"`
}

// record logs event. After one failure it logs nothing more, and keeps returning that failure.
func (r *recorder) record(event agent.Event) error {
	switch event.(type) {
	case agent.VerifyStarted, agent.VerifyFinished, agent.Warned, agent.Denied, agent.Delegated:
		return nil
	}
	if r.err == nil {
		r.time = r.now().UnixMilli()
		r.translate(event)
	}
	return r.failure()
}

func (r *recorder) failure() error {
	if r.err == nil {
		return nil
	}
	return cannotWrite(filepath.Dir(r.log.path), r.err)
}

func (r *recorder) translate(event agent.Event) {
	switch event := event.(type) {
	case agent.TurnStarted:
		r.began = true
		r.beginTurn()
	case agent.StepStarted:
		r.retryID, r.retries = "", 0
		r.beginStep()
	case agent.MessageAdded:
		if event.Message.Role == llm.System {
			r.system(event.Message.Text)
		} else {
			r.err = saveImages(r.log.path, event.Message)
			r.user(event.Message)
		}
	case agent.Requested:
		r.requested(event.Request)
		r.flushUnlessReplaying()
	case agent.Retried:
		r.retried(event.Retry)
		r.flush()
	case agent.Compacted:
		r.retryStarted()
		r.compact(event, r.by)
		r.flush()
	case agent.Replied:
		r.retryStarted()
		r.reply(event.Reply, r.by)
	case agent.CallStarted:
		r.call(event.Call)
		if mayChangeFiles(event.Call.Name) {
			r.flush()
			r.sync()
		} else {
			r.flushUnlessReplaying()
		}
	case agent.CallFinished:
		r.callFinished(event.Call, event.Output)
	case agent.StepEnded:
		if r.time < r.retryDue {
			r.retry = nil // the run was stopped while it waited
		}
		r.retryStarted()
		r.endStep()
	case agent.TurnEnded:
		r.endTurn(ReasonOf(event.Err))
		r.flush()
		r.sync()
	}
}

func mayChangeFiles(tool string) bool {
	return !slices.Contains([]string{"read", "read_image", "skill", "glob", "grep", "todo_write", "job_list", "job_output"}, tool)
}

func (r *recorder) flush() {
	if r.err == nil {
		r.err = r.log.write(r.pending.Bytes())
	}
	r.pending.Reset()
}

// flushUnlessReplaying lets the rows of a replay gather: nothing was paid for them, and few large frames cost less than many small ones.
func (r *recorder) flushUnlessReplaying() {
	const frameSize = 32 << 10
	if r.by.Provider != billing.ReplayProvider || r.pending.Len() >= frameSize {
		r.flush()
	}
}

func (r *recorder) sync() {
	if r.err == nil {
		r.err = r.log.file.Sync()
	}
}

// requested writes a request header, unless the latest one says the same.
func (r *recorder) requested(request llm.Request) {
	before := r.asked
	if before != nil && before.Model == request.Model && before.Effort == request.Effort && slices.EqualFunc(before.Tools, request.Tools, sameTool) {
		return
	}
	r.asked = &llm.Request{Model: request.Model, Effort: request.Effort, Tools: slices.Clone(request.Tools)}
	r.by.Model = cmp.Or(request.Model, unknownAuthor)

	header := requestHeader{Tools: request.Tools}
	header.Config.author, header.Config.Effort = r.by, request.Effort
	encoded, err := json.Marshal(header, core.LenientJSON())
	if r.err = cmp.Or(r.err, err); bytes.Equal(encoded, r.request) {
		return
	}
	reason := "change"
	if r.request == nil {
		reason = "initial"
	} else if before == nil {
		reason = "resume"
	}
	add(r.writer, typeRequest, requestData{Header: encoded, Reason: reason})
	r.request = encoded
}

func sameTool(a, b llm.ToolSpec) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Parameters, b.Parameters)
}

func (r *recorder) retried(retry llm.Retry) {
	r.retryStarted()
	failure := failureOf(core.AsError(retry.Err))
	stream := streamEnd(r.time, retry.Usage, chunk{Reason: &Reason{Kind: "error", Failure: failure}})
	add(r.writer, typeAttempt, replyData{place: r.place, Stream: stream})

	r.retryID = cmp.Or(r.retryID, uuid.NewString())
	r.retries++
	r.retry = &retryRef{RetryID: r.retryID, place: r.place, Retry: r.retries}
	r.retryDue = r.time + retry.Delay.Milliseconds()
	add(r.writer, typeRetry, retryData{
		retryRef: *r.retry, Provider: r.by.Provider, Mode: "normal", PolicyKey: "dshkit",
		MaxRetries: retry.Max + r.retries - retry.Number, DelayMs: retry.Delay.Milliseconds(), Failure: failure,
	})
}

// retryStarted notes that the awaited retry began. No event says when, so it gets the time it was due.
func (r *recorder) retryStarted() {
	if r.retry == nil {
		return
	}
	now := r.time
	r.time = min(now, r.retryDue)
	add(r.writer, typeRetryStarted, *r.retry)
	r.time, r.retry = now, nil
}

func (r *recorder) callFinished(call llm.ToolCall, output agent.Output) {
	var todos todosData
	if call.Name == "todo_write" && !output.IsError && json.Unmarshal([]byte(call.Arguments), &todos, core.LenientJSON()) == nil {
		add(r.writer, typeTodos, todos)
	}
	var failure *toolError
	if output.IsError && output.Code != "" {
		failure = &toolError{Name: "ToolError", Code: output.Code}
	}
	if len(output.Meta) == 0 {
		output.Meta = nil
	}
	r.result(encodeMessage(output.Message(call)), failure, output.Meta)
}
