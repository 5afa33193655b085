package llmtest

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/llm"
)

// Script decides the answer to a request that the server has accepted.
// Parallel requests call it in parallel.
type Script func(Received) Turn

// Turn is one answer: a reply, a fault, or a reply that a fault spoils.
type Turn struct {
	Text      string     `json:"text"`
	Reasoning string     `json:"reasoning"`
	Calls     []Call     `json:"calls"`
	Finish    string     `json:"finish"` // a Chat finish_reason, translated for Messages; default stop or tool_calls
	Usage     *llm.Usage `json:"usage"`  // default: worked out from the request's size
	NoUsage   bool       `json:"noUsage"`

	Status     int    `json:"status"`
	RetryAfter string `json:"retryAfter"`
	Body       string `json:"body"` // sent as it is, in place of a reply or of Status's usual error

	Cut     bool `json:"cut"`     // end the reply half way
	Stall   bool `json:"stall"`   // fall silent half way, until the client leaves
	DelayMs int  `json:"delayMs"` // queue first; ahead of a reply the server sends keep-alives
}

// Call is a tool call, in a Turn or in a request's history.
type Call struct {
	ID        string // in a Turn, empty gives a random one
	Name      string
	Arguments string // passed on as they are, so they need not be JSON
}

// UnmarshalJSON takes arguments as an object, or as a string that holds their raw text.
func (c *Call) UnmarshalJSON(data []byte) error {
	wire := struct {
		ID        string         `json:"id"`
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	}{Arguments: jsontext.Value("{}")}
	if err := json.Unmarshal(data, &wire, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	*c = Call{ID: wire.ID, Name: wire.Name, Arguments: string(wire.Arguments)}
	if wire.Arguments.Kind() == '"' {
		return json.Unmarshal(wire.Arguments, &c.Arguments)
	}
	return nil
}

// ParseScript reads one Turn from each line of JSON. It skips blank lines and those that start with #.
func ParseScript(data []byte) ([]Turn, error) {
	var turns []Turn
	for i, line := range strings.Split(core.DecodeText(data), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		var turn Turn
		if err := json.Unmarshal([]byte(line), &turn, json.RejectUnknownMembers(true)); err != nil {
			return nil, fmt.Errorf("script line %d: %w", i+1, err)
		}
		turns = append(turns, turn)
	}
	return turns, nil
}

// Sequence gives the turns in order, one to a request.
func Sequence(turns ...Turn) Script {
	var served atomic.Int64
	return func(Received) Turn { return pick(turns, int(served.Add(1))-1) }
}

// ByStep picks a turn by the number of assistant messages in the request, so one
// server can serve many runs. A request with no tools, as for a title, gets a short text.
func ByStep(turns ...Turn) Script {
	return func(req Received) Turn {
		if len(req.Tools) == 0 {
			return Turn{Text: "Scripted task"}
		}
		step := 0
		for _, message := range req.Messages {
			if message.Role == llm.Assistant {
				step++
			}
		}
		return pick(turns, step)
	}
}

func pick(turns []Turn, i int) Turn {
	if i < len(turns) {
		return turns[i]
	}
	return refusal(http.StatusBadRequest, fmt.Sprintf("past the end of the script: turn %d was asked for, and it has %d", i+1, len(turns)))
}

// refusal is an error in the shape that clients of both protocols read.
func refusal(status int, message string) Turn {
	kind := "invalid_request_error"
	switch {
	case status == http.StatusUnauthorized:
		kind = "authentication_error"
	case status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case status >= http.StatusInternalServerError:
		kind = "api_error"
	}
	detail := object{"message": message, "type": kind, "param": nil, "code": kind}
	return Turn{Status: status, Body: object{"type": "error", "error": detail}.String()}
}
