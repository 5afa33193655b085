package headless

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"dshkit/headless/userfile"
)

// constraints are the keywords that, if misspelt, would let a wrong answer through.
const constraints = `$ref type enum const required properties additionalProperties patternProperties minProperties maxProperties items prefixItems
	contains minItems maxItems uniqueItems pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf allOf anyOf oneOf`

// schemaParts are a schema and those in it, by the references that name them.
type schemaParts map[string]*jsonschema.Schema

// findFault looks for what the library passes over, or would meet only once the answer is paid for:
// a misspelt keyword or type, and references that lead in a circle, which it follows for ever.
func findFault(root *jsonschema.Schema) error {
	parts, finished := schemaParts{}, map[*jsonschema.Schema]bool{}
	parts.add("#", root)
	for _, at := range slices.Sorted(maps.Keys(parts)) {
		for _, name := range append([]string{parts[at].Type}, parts[at].Types...) {
			if !slices.Contains([]string{"", "null", "boolean", "object", "array", "number", "integer", "string"}, name) {
				return fmt.Errorf("%s has the unknown type %q", at, name)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(parts[at].Extra)) {
			if meant := userfile.Misspelt(key, strings.Fields(constraints)...); meant != "" {
				return fmt.Errorf("%s has the unknown keyword %q; did you mean %s?", at, key, meant)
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
	p[at] = s
	if anchor := cmp.Or(s.Anchor, s.DynamicAnchor); anchor != "" {
		p["#"+anchor] = s
	}
	for key, part := range map[string]*jsonschema.Schema{
		"items": s.Items, "additionalProperties": s.AdditionalProperties, "not": s.Not, "if": s.If, "then": s.Then, "else": s.Else,
		"contains": s.Contains, "propertyNames": s.PropertyNames, "additionalItems": s.AdditionalItems,
		"unevaluatedItems": s.UnevaluatedItems, "unevaluatedProperties": s.UnevaluatedProperties,
	} {
		p.add(at+"/"+key, part)
	}
	for key, list := range map[string][]*jsonschema.Schema{"allOf": s.AllOf, "anyOf": s.AnyOf, "oneOf": s.OneOf, "prefixItems": s.PrefixItems, "items": s.ItemsArray} {
		for i, part := range list {
			p.add(fmt.Sprintf("%s/%s/%d", at, key, i), part)
		}
	}
	for key, named := range map[string]map[string]*jsonschema.Schema{
		"$defs": s.Defs, "definitions": s.Definitions, "properties": s.Properties, "patternProperties": s.PatternProperties,
		"dependentSchemas": s.DependentSchemas, "dependencies": s.DependencySchemas,
	} {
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
	next := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*jsonschema.Schema{p[s.Ref], p[s.DynamicRef], s.Not, s.If, s.Then, s.Else})
	next = slices.AppendSeq(slices.AppendSeq(next, maps.Values(s.DependentSchemas)), maps.Values(s.DependencySchemas))
	found := slices.ContainsFunc(next, func(part *jsonschema.Schema) bool { return p.circles(part, finished) })
	finished[s] = true
	return found
}
