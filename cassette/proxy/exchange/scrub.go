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
	v.walk(func(v *value) {
		v.name = places.Hide(v.name)
		if v.kind == '"' && v.name == "arguments" {
			v.text = hideEncoded(v.text, places)
		} else if v.kind == '"' {
			v.text = places.Hide(v.text)
		}
	})
}

// expand undoes hide.
func expand(v *value, places cassette.Places) {
	v.walk(func(v *value) {
		v.name = places.Expand(v.name)
		if v.name == "arguments" {
			v.text = expandEncoded(v.text, places)
		} else {
			v.text = places.Expand(v.text)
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
	v.walk(func(v *value) {
		name, text := v.name, v.text
		if v.name = secrets.Text(name); v.kind == '"' {
			v.text = secrets.Text(text)
		}
		found = found || v.name != name || v.text != text
	})
	return found
}
