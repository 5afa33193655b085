package core

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// LenientJSON are the options for JSON that holds text from models, tools and
// logs: bad UTF-8 becomes U+FFFD instead of failing, and maps are sorted.
func LenientJSON() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
}

// MapStrings returns valid JSON in compact form, with each string replaced. The key
// is the name of the nearest member that holds the string, or "" for a name itself.
func MapStrings(value jsontext.Value, replace func(key, text string) string) jsontext.Value {
	var out bytes.Buffer
	in, mapped := jsontext.NewDecoder(bytes.NewBuffer(value), LenientJSON()), jsontext.NewEncoder(&out, LenientJSON())
	key := ""
	for {
		token, err := in.ReadToken()
		if err != nil {
			return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
		}
		if token.Kind() == '"' {
			if container, length := in.StackIndex(in.StackDepth()); container == '{' && length%2 == 1 {
				key = token.String()
				token = jsontext.String(replace("", key))
			} else {
				token = jsontext.String(replace(key, token.String()))
			}
		}
		_ = mapped.WriteToken(token) // tokens in the order read, into memory
	}
}
