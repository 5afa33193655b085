package session

import (
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core/redact"
)

// openingSize is how much of a first prompt is kept, for the secret that a title may end in.
const openingSize = 1024

// Title is what a log calls its session. It is often cut from the first prompt, perhaps in the middle of a secret.
type Title struct {
	Text    string
	Opening string // the start of the first prompt
}

// Redacted is the title with no secret, nor the start of one.
func (t Title) Redacted(secrets *redact.Redactor) string {
	if t.isCut() {
		if safe := singleSpaced(secrets.Text(t.Opening)); !strings.HasPrefix(safe, t.Text) {
			const longest = 60
			return strings.ToValidUTF8(safe[:min(len(safe), longest)], "")
		}
	}
	return secrets.Text(t.Text)
}

func (t Title) isCut() bool {
	return t.Text != "" && strings.HasPrefix(singleSpaced(t.Opening), t.Text)
}

func singleSpaced(text string) string {
	return strings.Join(strings.FieldsFunc(text, separatesWords), " ")
}

func separatesWords(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// titleOf is dsh's fallback title: the first five words of a prompt, in at most 40 bytes.
func titleOf(prompt string) string {
	const maxWords, maxBytes = 5, 40
	var words []string
	for word := range strings.FieldsFuncSeq(prompt, separatesWords) {
		if words = append(words, word); len(words) == maxWords {
			break
		}
	}
	title := strings.Join(words, " ")
	return strings.TrimSpace(strings.ToValidUTF8(title[:min(len(title), maxBytes)], ""))
}

// stringStart is the start of a JSON string, which may be too long to decode whole.
type stringStart string

func (s *stringStart) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	quoted, err := decoder.ReadValue()
	if quoted.Kind() == '"' {
		// The space keeps a backslash at the cut from escaping the quote.
		*s = stringStart(gjson.Parse(string(quoted[:min(len(quoted)-1, openingSize)]) + ` "`).Str)
	}
	return err
}
