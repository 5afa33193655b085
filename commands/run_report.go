package commands

import (
	"errors"
	"strings"
	"time"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/redact"
	"dshkit/core/session"
	"dshkit/headless/sandbox"
)

type runReport struct {
	Status agent.Status `json:"status"`
	Model  *string      `json:"model"` // hides the Result's, which cannot be null
	agent.Result
	DurationMs int64                 `json:"durationMs"`
	Sandbox    *sandbox.Backend      `json:"sandbox"`
	Cost       *core.Money           `json:"cost"`
	KeySource  *string               `json:"keySource"`
	Replayed   bool                  `json:"replayed"`
	Divergence *cassette.Divergence  `json:"divergence,omitzero"`
	Drift      []cassette.Divergence `json:"drift,omitempty"`
	Notice     *delivery             `json:"notice,omitzero"`
	OnFinish   *delivery             `json:"onFinish,omitzero"`

	reason  *session.Reason // nil if no turn began
	secrets func() *redact.Redactor
}

func newRunReport(plan *runPlan, result agent.Result, err error, took time.Duration) *runReport {
	found := &runReport{
		Status: agent.StatusOf(err), Result: result, DurationMs: took.Milliseconds(),
		Sandbox: plan.sandbox, Cost: plan.task.Budget.Spent(), KeySource: plan.keySource, Replayed: !plan.live.Model, Drift: plan.drift,
	}
	found.secrets = plan.task.Redactor
	if result.Model != "" {
		found.Model = &result.Model
	}
	found.Divergence, _ = errors.AsType[*cassette.Divergence](err)
	return found
}

func (r *runReport) writeText(out *stream) {
	if r.Answer != nil {
		out.printf("%s", answerText(r.Result))
	}
}

func withFinalNewline(text string) string { return strings.TrimSuffix(text, "\n") + "\n" }
