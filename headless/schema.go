package headless

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"dshkit/core"
)

const maxSchemaDepth = 100 // of JSON objects and lists

// schema is the shape that an answer must have.
type schema struct{ resolved *jsonschema.Resolved }

// CheckSchema says whether a run could use a JSON Schema.
func CheckSchema(text string) error {
	_, err := parseSchema(text)
	return err
}

// parseSchema reads a JSON Schema that stands alone: no reference to another is followed.
func parseSchema(text string) (*schema, error) {
	resolved, err := resolveSchema(text)
	if err != nil {
		return nil, core.Errorf(core.Usage, "the schema cannot be used: %w", err).
			WithHint("give --schema one JSON Schema of draft 2020-12 or draft-07, with each $ref inside it")
	}
	return &schema{resolved}, nil
}

func resolveSchema(text string) (*jsonschema.Resolved, error) {
	if value := jsontext.Value(text); value.Kind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	for tokens := jsontext.NewDecoder(strings.NewReader(text)); ; { // the library reads each level again
		if _, err := tokens.ReadToken(); err != nil {
			break
		} else if tokens.StackDepth() > maxSchemaDepth {
			return nil, fmt.Errorf("it is nested more than %d deep", maxSchemaDepth)
		}
	}
	var schema jsonschema.Schema
	if err := schema.UnmarshalJSON([]byte(text)); err != nil {
		return nil, err
	}
	// The library knows each draft by fewer spellings than people use, and objects only when it validates.
	switch draft := strings.TrimSuffix(schema.Schema, "#"); {
	case draft == "", strings.HasSuffix(draft, "/draft/2020-12/schema"):
		schema.Schema = ""
	case strings.HasSuffix(draft, "/draft-07/schema"):
		schema.Schema = "http://json-schema.org/draft-07/schema#"
	default:
		return nil, fmt.Errorf("its $schema is %s", schema.Schema)
	}
	if err := findFault(&schema); err != nil {
		return nil, err
	}
	return schema.Resolve(nil)
}

// output returns the JSON value that an answer is, or that its only code fence holds.
func (s *schema) output(answer string) (jsontext.Value, error) {
	output := jsontext.Value(answer)
	if !output.IsValid() {
		output = jsontext.Value(unfenced(answer))
	}
	var value any
	if err := json.Unmarshal(output, &value); err != nil {
		return nil, fmt.Errorf("it is not one JSON value: %w", err)
	}
	if err := s.resolved.Validate(value); err != nil {
		return nil, err
	}
	return output, output.Compact()
}

func unfenced(answer string) string {
	const fence = "\n```"
	parts := strings.Split("\n"+answer, fence)
	if len(parts) != 3 {
		return answer
	}
	_, body, _ := strings.Cut(parts[1], "\n") // the first line names the language
	return body
}
