package exchange

import (
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/cassette"
	"dshkit/core/llm"
	"dshkit/core/redact"
)

func newBody(contentType, content string) *Body {
	if utf8.ValidString(content) {
		return &Body{Type: contentType, Text: content}
	}
	return &Body{Type: contentType, Base64: []byte(content)}
}

// hide replaces this machine's folders by placeholders.
func hide(v *value, places cassette.Places) {
	v.Walk(func(v *value) {
		v.Name = places.Hide(v.Name)
		if v.Kind == '"' && v.Name == "arguments" {
			v.Text = hideEncoded(v.Text, places)
		} else if v.Kind == '"' {
			v.Text = places.Hide(v.Text)
		}
	})
}

// expand undoes hide.
func expand(v *value, places cassette.Places) {
	v.Walk(func(v *value) {
		v.Name = places.Expand(v.Name)
		if v.Name == "arguments" {
			v.Text = expandEncoded(v.Text, places)
		} else {
			v.Text = places.Expand(v.Text)
		}
	})
}

// hideEncoded is for text that may itself be a JSON object, in which a folder's name is escaped.
// Such an object keeps its spacing unless it names a folder.
func hideEncoded(text string, places cassette.Places) string {
	if !isObject(text) {
		return places.Hide(text)
	}
	if stored := string(places.StoreCall(llm.ToolCall{Arguments: strings.TrimSpace(text)}).Arguments); strings.Contains(stored, "{{") {
		return stored
	}
	return text
}

func expandEncoded(text string, places cassette.Places) string {
	if !strings.Contains(text, "{{") || !isObject(text) {
		return places.Expand(text)
	}
	return places.RestoreCall(cassette.StoredCall{Arguments: jsontext.Value(text)}, "").Arguments
}

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && jsontext.Value(text).IsValid()
}

// redactValue reports whether v held a secret.
func redactValue(v *value, secrets *redact.Redactor) (found bool) {
	v.Walk(func(v *value) {
		name, text := v.Name, v.Text
		if v.Name = secrets.Text(name); v.Kind == '"' {
			v.Text = secrets.Text(text)
		}
		found = found || v.Name != name || v.Text != text
	})
	return found
}
