package headless

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

const (
	longestCycle = 5 // steps
	firstWarning = 3 // rounds of the same cycle
	lastWarning  = 5
	roundsToStop = 8
)

// savedOutput opens the line of a long result that names a new file each time.
const savedOutput = "[output truncated; full output: "

// repeatGuard notices a model that goes round in circles: the same calls with
// the same results, in one step or in a cycle of a few.
type repeatGuard struct {
	dir   string
	steps [][sha256.Size]byte
}

// check takes a finished step. It returns a reminder for the model, if one is
// due, or an error once reminders have not helped.
func (g *repeatGuard) check(calls []llm.ToolCall, outputs []agent.Output) ([]llm.Message, error) {
	digest := sha256.New()
	for i, call := range calls {
		if isWaiting(call, outputs[i]) {
			g.steps = nil
			return nil, nil
		}
		fmt.Fprintf(digest, "\x00%s\x00", agent.CallKey(call, g.dir))
		for line := range strings.Lines(outputs[i].Text) {
			if !strings.HasPrefix(line, savedOutput) {
				digest.Write([]byte(line))
			}
		}
	}
	g.steps = append(g.steps, [sha256.Size]byte(digest.Sum(nil)))

	switch rounds := g.roundsJustCompleted(); rounds {
	case firstWarning, lastWarning:
		text := fmt.Sprintf("You have now made the same calls %d times and got the same results each time. "+
			"Try something else, or finish and say what is in the way. At %d the run is stopped.", rounds, roundsToStop)
		return []llm.Message{{Role: llm.User, Source: llm.FromRepeatGuard, Text: text}}, nil
	case roundsToStop:
		// The arguments may hold a secret, and the message goes to a CI log.
		return nil, core.Errorf(core.Loop, "the model made the same calls %d times with the same results, last to %s", rounds, calls[0].Name).
			WithHint("say more in the task")
	}
	return nil, nil
}

// roundsJustCompleted counts the rounds of the cycle that the last step closed.
func (g *repeatGuard) roundsJustCompleted() int {
	rounds := 1
	for length := 1; length <= longestCycle; length++ {
		span := length
		for i := len(g.steps) - 1; i >= length && g.steps[i] == g.steps[i-length]; i-- {
			span++
		}
		if span%length == 0 {
			rounds = max(rounds, span/length)
		}
	}
	return rounds
}

// isWaiting reports a patient wait for a quiet job, which is no loop.
func isWaiting(call llm.ToolCall, output agent.Output) bool {
	return call.Name == "job_output" && strings.HasSuffix(output.Text, "[status: running]") && gjson.Get(call.Arguments, "wait").Bool()
}
