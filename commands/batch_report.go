package commands

import (
	"github.com/fatih/color"
	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/headless/batch"
)

type batchReport struct {
	Tasks      []*batch.Outcome `json:"tasks"`
	Cost       *core.Money      `json:"cost"` // of this command alone, with every attempt
	DurationMs int64            `json:"durationMs"`

	file string
}

func (r *batchReport) writeText(out *stream) {
	for i, task := range r.Tasks {
		if i > 0 {
			out.printf("\n")
		}
		out.printf("%s %s\n", paint(task.ID+":", color.Bold), task.Status)
		if text := answerOf(task) + task.Reason; text != "" {
			out.printf("%s", withFinalNewline(text))
		}
	}
}

func answerOf(task *batch.Outcome) string {
	if task.Err != nil {
		return ""
	}
	return gjson.GetBytes(task.Result, "answer").Str
}

// junit calls it a failure when a task ran and the answer is no, and any other ending an error.
func (r *batchReport) junit() junitSuite {
	suite := junitSuite{Name: r.file, Tests: len(r.Tasks), Time: junitTime(r.DurationMs)}
	for _, task := range r.Tasks {
		test := junitCase{Name: task.ID, Class: r.file, File: r.file, Time: junitTime(task.Took.Milliseconds())}
		switch failure := task.Err; {
		case task.Status == batch.Skipped:
			test.Skipped = &junitResult{Message: task.Reason}
			suite.Skipped++
		case failure == nil:
		case failure.ExitStatus() == core.ExitNo:
			test.Failure = &junitResult{failure.Message, failure.Code, failure.Hint}
			suite.Failures++
		default:
			test.Error = &junitResult{failure.Message, failure.Code, failure.Hint}
			suite.Errors++
		}
		suite.Cases = append(suite.Cases, test)
	}
	return suite
}
