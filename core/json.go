package core

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// LenientJSON are the options for JSON that holds text from models, tools and
// logs: bad UTF-8 becomes U+FFFD instead of failing, and maps are sorted.
func LenientJSON() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
}
