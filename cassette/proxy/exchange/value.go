package exchange

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"dshkit/core/jsontree"
)

// Requests and replies are trees, since no member of theirs may be lost. What follows is shorthand for making them.
type value = jsontree.Value

func object(members ...value) value { return value{Kind: '{', Items: members} }
func array(elements ...value) value { return value{Kind: '[', Items: elements} }
func str(name, text string) value   { return value{Name: name, Kind: '"', Text: text} }
func null(name string) value        { return value{Name: name, Kind: 'n', Text: "null"} }
func number(name string, n int) value {
	return value{Name: name, Kind: '0', Text: strconv.Itoa(n)}
}

// maxDepth keeps a line well within the 10,000 levels to which JSON is read and written.
const maxDepth = 1000

// checkDepth refuses values that have more than maxDepth levels.
func checkDepth(values ...value) error {
	if slices.ContainsFunc(values, func(v value) bool { return depth(v) > maxDepth }) {
		return errors.New("its JSON is nested more than 1,000 levels deep")
	}
	return nil
}

func depth(v value) (levels int) {
	for _, item := range v.Items {
		levels = max(levels, 1+depth(item))
	}
	return levels
}

// parsed is for JSON that is known to be valid or absent.
func parsed(data []byte) value {
	if len(data) == 0 {
		return value{}
	}
	v, _ := jsontree.Parse(data)
	return v
}

// decoded returns v in the form that cassette.Matcher compares, with each string passed through text.
func decoded(v value, text func(string) string) any {
	switch v.Kind {
	case '"':
		return text(v.Text)
	case '{':
		members := map[string]any{}
		for _, member := range v.Items {
			members[member.Name] = decoded(member, text)
		}
		return members
	case '[':
		elements := make([]any, len(v.Items))
		for i, element := range v.Items {
			elements[i] = decoded(element, text)
		}
		return elements
	default:
		return literal(v.Text)
	}
}

// literal keeps 1 apart from "1".
type literal string

func (l literal) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(l, "null")), nil }
