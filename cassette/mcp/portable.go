package mcp

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/redact"
)

func (m message) mapText(replace func(key, text string) string) message {
	return message(core.MapStrings(jsontext.Value(m), replace))
}

// Base64 of this length is content. Anything shorter may as well be a token.
const shortestBinary = 256

// binary decodes the content of an image, a sound or a blob.
func binary(key, text string) (content string, ok bool) {
	if key != "data" && key != "blob" {
		return "", false
	}
	data, err := base64.StdEncoding.DecodeString(text)
	return string(data), err == nil
}

func (m message) redacted(redactor *redact.Redactor) message {
	return m.mapText(func(key, text string) string {
		clean := redactor.Text(text)
		content, isBinary := binary(key, text)
		if !isBinary {
			return clean
		}
		if cleanContent := redactor.Text(content); cleanContent != content {
			return base64.StdEncoding.EncodeToString([]byte(cleanContent))
		}
		if len(text) >= shortestBinary && len(clean) > len(text)/2 { // a stretch of an image can resemble a key
			return text
		}
		return clean
	})
}

var (
	binaryMember = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`("(?:data|blob)":)("[A-Za-z0-9+/]+=*")`) })
	markedMember = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{"binary":true,"base64":("[^"]*")\}`) })
)

// withBinaryMarked puts content that only resembles a secret under the key that the cassette's writer leaves alone.
func (m message) withBinaryMarked(redactor *redact.Redactor) message {
	if len(redactor.Find(string(m))) == 0 {
		return m
	}
	return message(binaryMember().ReplaceAllString(string(m), `$1{"binary":true,"base64":$2}`))
}

func (m message) withBinaryUnmarked() message {
	return message(markedMember().ReplaceAllString(string(m), "$1"))
}

const fileScheme = "file://"

// hidden has placeholders for this machine's folders, also where a file URI spells them with escapes.
func (m message) hidden(places cassette.Places) message {
	return m.mapText(func(_, text string) string {
		if !strings.HasPrefix(text, fileScheme) {
			return places.Hide(text)
		}
		decoded, _ := url.PathUnescape(text)
		if placeholder, _, ok := cutPlaceholder(places.Hide(decoded)); ok {
			parts, folder := strings.Split(text, "/"), fileScheme+places.Expand(placeholder)
			n := min(strings.Count(folder, "/")+1, len(parts))
			if spelt, _ := url.PathUnescape(strings.Join(parts[:n], "/")); spelt == folder {
				return strings.Join(append([]string{fileScheme + placeholder}, parts[n:]...), "/")
			}
		}
		return places.Hide(text)
	})
}

// restored undoes withBinaryMarked and hidden.
func (m message) restored(places cassette.Places) message {
	if m = m.withBinaryUnmarked(); !strings.Contains(string(m), "{{") {
		return m
	}
	return m.mapText(func(_, text string) string {
		if placeholder, rest, ok := cutPlaceholder(text); ok && places.Expand(placeholder) != placeholder {
			return fileScheme + (&url.URL{Path: places.Expand(placeholder)}).EscapedPath() + rest
		}
		return places.Expand(text)
	})
}

// cutPlaceholder splits a file URI that starts with one, and is not the start of prose.
func cutPlaceholder(uri string) (placeholder, rest string, ok bool) {
	path, opened := strings.CutPrefix(uri, fileScheme+"{{")
	name, rest, closed := strings.Cut(path, "}}")
	whole := rest == "" || rest[0] == '/' && !strings.Contains(rest, "{{")
	return "{{" + name + "}}", rest, opened && closed && whole && name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' })
}
