package headless

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

func readStep(guard *repeatGuard, file int, result string) ([]llm.Message, error) {
	call := llm.ToolCall{Name: "read", Arguments: fmt.Sprintf(`{"file_path":"%d"}`, file)}
	return guard.check([]llm.ToolCall{call}, []agent.Output{{Text: result}})
}

func TestAnyShortCycleIsWarnedOfAndThenStopped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		files := rapid.SliceOfN(rapid.IntRange(0, 9), 0, 7).Draw(t, "steps before")
		cycle := rapid.SliceOfN(rapid.IntRange(0, 2), 1, longestCycle).Draw(t, "cycle")
		for range roundsToStop {
			files = append(files, cycle...)
		}
		guard, warnings := &repeatGuard{}, 0
		for _, file := range files {
			reminders, err := readStep(guard, file, "same")
			if warnings += len(reminders); core.HasCode(err, core.Loop) {
				if warnings < 2 {
					t.Fatalf("stopped after %d warnings", warnings)
				}
				return
			}
		}
		t.Fatal("never stopped")
	})
}

func TestStepsThatBringNewsAreNoLoop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		guard := &repeatGuard{}
		for i, file := range rapid.SliceOfN(rapid.IntRange(0, 1), 0, 60).Draw(t, "steps") {
			if reminders, err := readStep(guard, file, fmt.Sprint(i)); len(reminders) > 0 || err != nil {
				t.Fatalf("step %d gave %v, %v", i+1, reminders, err)
			}
		}
	})
}
