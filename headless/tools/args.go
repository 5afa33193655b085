package tools

import (
	"bytes"
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/agent"
)

// checkShape returns a call's arguments if they are a JSON object with all that the tool requires.
func (t tool) checkShape(written string) ([]byte, error) {
	arguments := bytes.TrimSpace([]byte(written))
	if len(arguments) == 0 {
		arguments = []byte("{}")
	}
	var value jsontext.Value
	if err := json.Unmarshal(arguments, &value, core.LenientJSON()); err != nil {
		return nil, brokenJSON(arguments, err)
	}
	if value.Kind() != '{' {
		return nil, fail(invalidArgs, "the arguments must be a JSON object")
	}
	var missing []string
	for _, name := range gjson.Get(t.schema, "required").Array() {
		if gjson.GetBytes(arguments, name.Str).Type == gjson.Null {
			missing = append(missing, name.Raw)
		}
	}
	if missing != nil {
		return nil, fail(invalidArgs, "missing required argument %s", strings.Join(missing, ", "))
	}
	return arguments, nil
}

func brokenJSON(arguments []byte, err error) error {
	at := len(arguments)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		at, err = min(at, int(syntax.ByteOffset)), syntax.Err
	}
	return fail(invalidArgs, "the arguments are not valid JSON: %v at byte %d, after `%s`", err, at, lastBytes(string(arguments[:at]), 40))
}

// taking makes a runner of a function whose arguments are a struct.
func taking[A any](run func(context.Context, A) (agent.Output, error)) runner {
	return func(ctx context.Context, arguments []byte) (agent.Output, error) {
		var args A
		err := json.Unmarshal(arguments, &args, core.LenientJSON())
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
			want, ok := errors.AsType[wanted](err)
			if !ok {
				want = "a string" // every other type of argument speaks for itself
			}
			return agent.Output{}, fail(invalidArgs, "argument %q must be %s", strings.TrimPrefix(string(wrong.JSONPointer), "/"), want)
		} else if err != nil {
			return agent.Output{}, brokenJSON(arguments, err)
		}
		return run(ctx, args)
	}
}

// wanted says what an argument should have been.
type wanted string

func (w wanted) Error() string { return string(w) }

// scalar is the text of a JSON value whether or not the model put it in quotes. Null is empty.
func scalar(value []byte) string {
	return strings.TrimSpace(gjson.ParseBytes(value).String())
}

// count is a whole number, which models also write as 10.0 or "10". Zero is "not given".
type count int

func (c *count) UnmarshalJSON(value []byte) error {
	text := scalar(value)
	if text == "" {
		return nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || number < 0 {
		return wanted("a positive number")
	}
	*c = count(min(number, math.MaxInt32))
	return nil
}

// maxWait is the longest that any call waits for a process.
const maxWait = 10 * time.Minute

// millis reads c as a time limit.
func (c count) millis(byDefault time.Duration) time.Duration {
	if c == 0 {
		return byDefault
	}
	return min(time.Duration(c)*time.Millisecond, maxWait)
}

// toggle is a boolean, which models also write as "True" or 1.
type toggle bool

func (t *toggle) UnmarshalJSON(value []byte) error {
	switch strings.ToLower(scalar(value)) {
	case "true", "1", "1.0":
		*t = true
	case "false", "0", "0.0", "":
		*t = false
	default:
		return wanted("true or false")
	}
	return nil
}
