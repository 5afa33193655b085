package exchange

import (
	"regexp"
	"strings"
	"sync"
)

const longestVolatile = 96

// volatile matches a date, a time or a generated id at the start of a text.
var volatile = sync.OnceValue(func() *regexp.Regexp {
	const (
		weekday = `(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? )?`
		month   = `(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)`
		day     = `\d\d?(?:st|nd|rd|th)?`
		zone    = `(?:Z| ?(?:GMT|UTC)?[+-]\d\d(?::?\d\d)?| (?:UTC|GMT|[A-Z]{1,3}[SDE]T)\b)?(?: \([A-Z][A-Za-z ]+ Time\)|\[[\w/+-]+\])?`
		clock   = `\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:[ \x{202f}][AP]M)?` + zone
		date    = `\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[/.]\d\d?[/.]\d{4}|\d{4}年\d\d?月\d\d?日(?: ?(?:星期|周).)?|` +
			month + ` +` + day + `(?: ` + clock + `)?,? \d{4}|` + day + ` ` + month + `,? \d{4}`
		epoch = `(?:1[6-9]|2[01])\d{8}(?:\d{3}|\.\d+)?\b`
		uuid  = `[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`
		id    = `(?:call_|toolu_|msg_|chatcmpl-)[A-Za-z_-]*\d[\w-]*`
	)
	return regexp.MustCompile(`^(?:` + uuid + `|` + weekday + `(?:` + date + `)(?:(?:T|,? | at )` + clock + `)?|` + clock + `|` + epoch + `|` + id + `)`)
})

// withoutVolatile masks dates, times and generated ids. The pattern is tried
// only at words that look the part, so clean text costs one plain pass.
func withoutVolatile(text string) string {
	var out strings.Builder
	done := 0
	for at := 0; at < len(text); at++ {
		end := at
		for end < len(text) && isAlphanumeric(text[end]) {
			end++
		}
		if end > at && mayVary(text[at:end], text[end:]) {
			if found := volatile().FindString(text[at:min(at+longestVolatile, len(text))]); found != "" {
				out.WriteString(text[done:at] + "…")
				done = at + len(found)
				end = done - 1
			}
		}
		at = end
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

func mayVary(word, rest string) bool {
	switch first := word[0]; {
	case len(word) == 8 && len(rest) > 5 && rest[0] == '-' && rest[5] == '-':
		return true
	case isDigit(first):
		return len(word) == 10 || len(word) == 13 || len(word) <= 4 && len(rest) > 1 &&
			(isDigit(rest[1]) && rest[0] != ' ' || rest[0] == ' ' && opensCalendarName(rest[1:]) || strings.HasPrefix(rest, "年"))
	case first <= 'Z':
		return opensCalendarName(word)
	default:
		return rest != "" && rest[0] != ' ' && (word == "call" || word == "toolu" || word == "msg" || word == "chatcmpl")
	}
}

func opensCalendarName(text string) bool {
	const names = "JanFebMarAprMayJunJulAugSepOctNovDecMonTueWedThuFriSatSun"
	return len(text) >= 3 && 'A' <= text[0] && text[0] <= 'Z' && strings.Contains(names, text[:3])
}

func isDigit(b byte) bool        { return '0' <= b && b <= '9' }
func isAlphanumeric(b byte) bool { return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z' }
