package mcp

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

// modernVersion is the protocol version that a request of the modern era names, or "".
func (m message) modernVersion() string { return m.get("params", "_meta", versionKey).Str }

// A headerArgument is an argument that a tool wants repeated in a header, for gateways to route by.
type headerArgument struct {
	header string
	path   []string
}

func headerArgumentsIn(schema gjson.Result, path []string) (found []headerArgument) {
	for name, property := range schema.Get("properties").ForEach {
		path := append(slices.Clip(path), name.Str)
		if header := property.Get("x-mcp-header").Str; header != "" {
			found = append(found, headerArgument{"Mcp-Param-" + header, path})
		}
		found = append(found, headerArgumentsIn(property, path)...)
	}
	return found
}

// setModernHeaders copies from the body what the modern era wants in headers too.
func setModernHeaders(header http.Header, m message, headerArguments []headerArgument) {
	header.Set(versionHeader, m.modernVersion())
	header.Set("Mcp-Method", m.method())
	// The Go SDK compares a name as it stands, so only one that a header cannot carry is encoded.
	if subject := m.subject(); subject != "" {
		header.Set("Mcp-Name", headerValue(subject, unicode.IsControl))
	}
	if m.method() != "tools/call" {
		return
	}
	for _, headerArgument := range headerArguments {
		switch value := m.get(append([]string{"params", "arguments"}, headerArgument.path...)...); value.Type {
		case gjson.String, gjson.True, gjson.False:
			header.Set(headerArgument.header, headerValue(value.String(), func(r rune) bool { return r < ' ' || r > '~' }))
		case gjson.Number:
			header.Set(headerArgument.header, strconv.FormatInt(value.Int(), 10))
		}
	}
}

func headerValue(text string, unsafe func(rune) bool) string {
	const opening = "=?base64?"
	if strings.ContainsFunc(text, unsafe) || text != strings.TrimSpace(text) || strings.HasPrefix(text, opening) {
		return opening + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
	}
	return text
}
