package exchange

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A value is JSON of any shape. Other programs and servers send members that no
// struct of ours would know, and neither those nor their order may be lost.
type value struct {
	name  string        // as a member of an object
	kind  jsontext.Kind // 0 for a member that is not there
	text  string        // of a string, or a literal as it is spelled
	items []value       // members or elements
}

func parse(data []byte) (value, error) {
	in := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	v, err := readValue(in)
	if err == nil && len(bytes.TrimSpace(data[in.InputOffset():])) > 0 {
		err = errors.New("there is more after the JSON value")
	}
	return v, err
}

// parsed is parse for JSON that is known to be valid or absent.
func parsed(data []byte) value {
	v, _ := parse(data)
	return v
}

func readValue(in *jsontext.Decoder) (value, error) {
	token, err := in.ReadToken()
	if err != nil {
		return value{}, err
	}
	v := value{kind: token.Kind()}
	if v.kind != '{' && v.kind != '[' {
		v.text = token.String()
		return v, nil
	}
	for in.PeekKind() != '}' && in.PeekKind() != ']' {
		var name value
		if v.kind == '{' {
			if name, err = readValue(in); err != nil {
				return value{}, err
			}
		}
		item, err := readValue(in)
		if err != nil {
			return value{}, err
		}
		v.items = append(v.items, item.as(name.text))
	}
	_, err = in.ReadToken()
	return v, err
}

func object(members ...value) value { return value{kind: '{', items: members} }
func array(elements ...value) value { return value{kind: '[', items: elements} }
func str(name, text string) value   { return value{name: name, kind: '"', text: text} }
func null(name string) value        { return value{name: name, kind: 'n', text: "null"} }
func number(name string, n int) value {
	return value{name: name, kind: '0', text: strconv.Itoa(n)}
}

func (v value) as(name string) value {
	v.name = name
	return v
}

func (v value) isSet() bool { return v.kind != 0 && v.kind != 'n' }

func (v value) index(name string) int {
	return slices.IndexFunc(v.items, func(member value) bool { return member.name == name })
}

func (v value) get(name string) value {
	if i := v.index(name); i >= 0 {
		return v.items[i]
	}
	return value{}
}

// at returns a member to change, and adds it if need be.
func (v *value) at(name string) *value {
	if i := v.index(name); i >= 0 {
		return &v.items[i]
	}
	v.items = append(v.items, value{name: name})
	return &v.items[len(v.items)-1]
}

// with returns a copy of an object in which the members are set.
func (v value) with(members ...value) value {
	v.items = slices.Clone(v.items)
	for _, member := range members {
		if member.kind != 0 {
			*v.at(member.name) = member
		}
	}
	return v
}

// without returns a copy of an object that lacks the named members.
func (v value) without(names ...string) value {
	v.items = slices.DeleteFunc(slices.Clone(v.items), func(member value) bool { return slices.Contains(names, member.name) })
	return v
}

// walk visits v and all within it, the inner ones first.
func (v *value) walk(visit func(*value)) {
	for i := range v.items {
		v.items[i].walk(visit)
	}
	visit(v)
}

// canonicalize gives equal values one spelling.
func (v *value) canonicalize() {
	v.walk(func(v *value) {
		if v.sortMembers(); v.kind == '0' && strings.ContainsAny(v.text, ".eE") {
			spelled := jsontext.Value(v.text)
			_ = spelled.Canonicalize() // it was read as a number
			v.text = string(spelled)
		}
	})
}

func (v *value) sortMembers() {
	if v.kind == '{' {
		slices.SortStableFunc(v.items, func(a, b value) int { return cmp.Compare(a.name, b.name) })
	}
}

func (v value) json() jsontext.Value { return v.appendTo(nil) }

func (v value) appendTo(out []byte) []byte {
	switch v.kind {
	case 0:
		return append(out, "null"...)
	case '"':
		return appendString(out, v.text)
	case '{':
		return append(v.appendItems(append(out, '{')), '}')
	case '[':
		return append(v.appendItems(append(out, '[')), ']')
	default:
		return append(out, v.text...)
	}
}

func (v value) appendItems(out []byte) []byte {
	for i, item := range v.items {
		if i > 0 {
			out = append(out, ',')
		}
		if v.kind == '{' {
			out = append(appendString(out, item.name), ':')
		}
		out = item.appendTo(out)
	}
	return out
}

func appendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // bad UTF-8 is reported, and also replaced
	return out
}

// decoded returns v in the form that cassette.Matcher compares, with each string passed through text.
func (v value) decoded(text func(string) string) any {
	switch v.kind {
	case '"':
		return text(v.text)
	case '{':
		members := map[string]any{}
		for _, member := range v.items {
			members[member.name] = member.decoded(text)
		}
		return members
	case '[':
		elements := make([]any, len(v.items))
		for i, element := range v.items {
			elements[i] = element.decoded(text)
		}
		return elements
	default:
		return literal(v.text)
	}
}

// literal keeps 1 apart from "1".
type literal string

func (l literal) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(l, "null")), nil }
