package llm

import (
	"cmp"
	"fmt"
)

// completeCalls gives each call what a later request must have: a name, and an id that no
// other call has. New ids depend only on the call's place in the conversation.
func completeCalls(calls []ToolCall, history []Message) {
	for i := range calls {
		call := &calls[i]
		call.Name = cmp.Or(call.Name, "unnamed")
		for n := i; call.ID == "" || hasCall(calls[:i], call.ID) || madeCall(history, call.ID); n++ {
			call.ID = fmt.Sprintf("call_%d_%d", len(history), n)
		}
	}
}

// madeCall goes through the whole history at every step, so it copies no message.
func madeCall(history []Message, id string) bool {
	for i := range history {
		if hasCall(history[i].Calls, id) {
			return true
		}
	}
	return false
}

func hasCall(calls []ToolCall, id string) bool {
	for i := range calls {
		if calls[i].ID == id {
			return true
		}
	}
	return false
}
