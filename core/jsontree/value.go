// Package jsontree holds JSON of any shape as a tree that can be changed. It is for what other
// programs and servers send: members that no struct of ours knows, their order and the spelling
// of numbers all survive. Start at Value.
package jsontree

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is a JSON value. The zero Value is a member that is not there, so lookups can be chained.
type Value struct {
	Name  string // as a member of an object
	Kind  jsontext.Kind
	Text  string  // of a string, or a literal as it is spelled
	Items []Value // members or elements

	appended *strings.Builder // holds Text, after AppendText
}

// As returns v under another name.
func (v Value) As(name string) Value {
	v.Name = name
	return v
}

// IsSet reports whether v is there and is not null.
func (v Value) IsSet() bool { return v.Kind != 0 && v.Kind != 'n' }

// Str returns the text of a string, and "" for any other value.
func (v Value) Str() string {
	if v.Kind != '"' {
		return ""
	}
	return v.Text
}

func (v *Value) find(name string) *Value {
	for i := range v.Items {
		if v.Items[i].Name == name {
			return &v.Items[i]
		}
	}
	return nil
}

// Get returns a member of an object.
func (v Value) Get(name string) Value {
	if member := v.find(name); member != nil {
		return *member
	}
	return Value{}
}

// At returns a member to change, and adds it if need be. The pointer is good until v gets another member.
func (v *Value) At(name string) *Value {
	if member := v.find(name); member != nil {
		return member
	}
	v.Items = append(v.Items, Value{Name: name})
	return &v.Items[len(v.Items)-1]
}

// With returns a copy of an object in which the members are set.
func (v Value) With(members ...Value) Value {
	v.Items = append(make([]Value, 0, len(v.Items)+len(members)), v.Items...)
	for _, member := range members {
		if member.Kind != 0 {
			*v.At(member.Name) = member
		}
	}
	return v
}

// Without returns a copy of an object that lacks the named members.
func (v Value) Without(names ...string) Value {
	v.Items = slices.DeleteFunc(slices.Clone(v.Items), func(member Value) bool { return slices.Contains(names, member.Name) })
	return v
}

// Clone returns a copy that shares no items with v.
func (v Value) Clone() Value {
	v.Items = append([]Value(nil), v.Items...)
	for i, item := range v.Items {
		if item.Items != nil {
			v.Items[i] = item.Clone()
		}
	}
	return v
}

// AppendText lengthens a string without copying it each time. Text must not be set between two calls.
func (v *Value) AppendText(text string) {
	if v.appended == nil {
		v.appended = &strings.Builder{}
		v.appended.WriteString(v.Text)
	}
	v.appended.WriteString(text)
	v.Text = v.appended.String()
}

// Walk visits v and all within it, the inner ones first.
func (v *Value) Walk(visit func(*Value)) {
	for i := range v.Items {
		v.Items[i].Walk(visit)
	}
	visit(v)
}

// Size is about the length of v as JSON.
func (v Value) Size() int {
	size := len(v.Name) + len(v.Text) + len(`"":"",`)
	for _, item := range v.Items {
		size += item.Size()
	}
	return size
}

// Canonicalize gives equal values one spelling. Integers stay as they are: a large one would lose digits.
func (v *Value) Canonicalize() {
	v.Walk(func(v *Value) {
		v.SortMembers()
		if v.Kind == '0' && strings.ContainsAny(v.Text, ".eE") {
			spelled := jsontext.Value(v.Text)
			_ = spelled.Canonicalize() // it was read as a number
			v.Text = string(spelled)
		}
	})
}

// SortMembers sorts the members of an object by name, but not those within them.
func (v *Value) SortMembers() {
	if v.Kind == '{' {
		slices.SortStableFunc(v.Items, func(a, b Value) int { return cmp.Compare(a.Name, b.Name) })
	}
}
