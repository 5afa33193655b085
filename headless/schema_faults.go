package headless

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// schemaParts are a schema and those in it, by the references that name them.
type schemaParts map[string]*jsonschema.Schema

// findFault looks for what the library would meet only once the answer is paid for:
// a type that does not exist, and references that lead in a circle, which it follows for ever.
func findFault(root *jsonschema.Schema) error {
	parts, finished := schemaParts{}, map[*jsonschema.Schema]bool{}
	parts.add("#", root)
	for _, at := range slices.Sorted(maps.Keys(parts)) {
		for _, name := range append([]string{parts[at].Type}, parts[at].Types...) {
			if !slices.Contains([]string{"", "null", "boolean", "object", "array", "number", "integer", "string"}, name) {
				return fmt.Errorf("%s has the unknown type %q", at, name)
			}
		}
		if parts.circles(parts[at], finished) {
			return fmt.Errorf("the references from %s lead in a circle", at)
		}
	}
	return nil
}

func (p schemaParts) add(at string, s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if p[at] = s; s.Anchor != "" {
		p["#"+s.Anchor] = s
	}
	for key, part := range map[string]*jsonschema.Schema{
		"items": s.Items, "additionalProperties": s.AdditionalProperties, "not": s.Not, "if": s.If, "then": s.Then, "else": s.Else,
	} {
		p.add(at+"/"+key, part)
	}
	for key, list := range map[string][]*jsonschema.Schema{"allOf": s.AllOf, "anyOf": s.AnyOf, "oneOf": s.OneOf, "prefixItems": s.PrefixItems} {
		for i, part := range list {
			p.add(fmt.Sprintf("%s/%s/%d", at, key, i), part)
		}
	}
	for key, named := range map[string]map[string]*jsonschema.Schema{"$defs": s.Defs, "definitions": s.Definitions, "properties": s.Properties} {
		for name, part := range named {
			p.add(at+"/"+key+"/"+name, part)
		}
	}
}

// circles follows the parts that apply to the same value as s does.
func (p schemaParts) circles(s *jsonschema.Schema, finished map[*jsonschema.Schema]bool) bool {
	if done, entered := finished[s]; s == nil || entered {
		return entered && !done
	}
	finished[s] = false
	next := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*jsonschema.Schema{p[s.Ref], s.Not, s.If, s.Then, s.Else})
	found := slices.ContainsFunc(next, func(part *jsonschema.Schema) bool { return p.circles(part, finished) })
	finished[s] = true
	return found
}
