package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A shape is a kind of secret that can be told from its looks or its place.
type shape struct {
	name     string
	openings []string                 // a match starts with one of these, in any case
	follows  func(before string) bool // what must stand before the opening; nil for anything
	pattern  func() *regexp.Regexp    // its group, if it has one, is the secret
	harmless func(secret string) bool // nil: every match is a secret
}

// Pieces of patterns. None takes a bare quote or half an escape, so JSON stays valid.
const (
	headerJoint = `\\*["']?[ \t]*[:=][ \t]*\[?\\*["']?`
	tokenChar   = `[\w.~+/=-]`
	cookieChar  = `[\w.~+/=%|:-]`
	urlUserChar = `[^\s/?#:@"'\\` + "`]"
	// Between the lines of a key stand line numbers, diff signs, or the joints of a list of strings.
	keyFiller  = `(?:-?(?:[^"\\-]|\\[^-]|"[\s+,]*"))`
	keyLine    = `[A-Za-z0-9+/=]`
	keyArmour  = `[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`
	keyCutOff  = keyLine + `*(?:(?:\s|\\+[nrt]|\d+:|-)+` + keyLine + `{16,})*`
	privateKey = `-----BEGIN ` + keyArmour + keyFiller + `{0,160}?` + keyLine + `{24}(?:` + keyFiller + `*?-{5,6}END ` + keyArmour + `|` + keyCutOff + `)`
)

var shapes = sync.OnceValue(func() []shape {
	return []shape{
		{"api-key", []string{"sk-"}, wordBreak, anchored(`sk-[\w-]{20,}`), isPhrase},
		{"stripe-key", []string{"sk_live_", "rk_live_"}, wordBreak, anchored(`[sr]k_live_[A-Za-z0-9]{20,}`), nil},
		{"github-token", []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"}, wordBreak, anchored(`(?:gh[pousr]|github_pat)_\w{20,}`), isPhrase},
		{"gitlab-token", []string{"glpat-", "glrt-", "gldt-"}, wordBreak, anchored(`gl(?:pat|rt|dt)-[\w-]{20,}(?:\.\w{2}\.\w{9})?`), isPhrase},
		{"npm-token", []string{"npm_"}, wordBreak, anchored(`npm_[A-Za-z0-9]{20,}`), nil},
		{"slack-token", []string{"xox", "xapp-"}, wordBreak, anchored(`(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{10,}`), nil},
		{"slack-webhook", []string{"hooks.slack.com/"}, nil, anchored(`hooks\.slack\.com/services/(T\w+/B\w+/\w{20,})`), nil},
		{"aws-key", []string{"AKIA", "ASIA"}, wordBreak, anchored(`A[KS]IA[A-Z0-9]{16}\b`), nil},
		{"aws-key", []string{"secret_access_key", "secretaccesskey"}, nil, anchored(`(?i)secret_?access_?key` + headerJoint + `([A-Za-z0-9+/]{40,})`), nil},
		{"google-key", []string{"AIza", "GOCSPX-", "ya29."}, wordBreak, anchored(`AIza[\w-]{35,}|(?:GOCSPX-|ya29\.)[\w-]{24,}`), nil},
		{"jwt", []string{"eyJ"}, wordBreak, anchored(`eyJ\w{8,}\.eyJ[\w-]{4,}\.[\w-]*`), nil},
		{"private-key", []string{"-----BEGIN "}, nil, anchored(privateKey), nil},
		{"url-password", []string{"://"}, nil, anchored(`://(?:` + urlUserChar + `|@)*:((?:` + urlUserChar + `|[:@])+)@[\w\[$]`), isPlaceholder},
		{"url-password", []string{"://"}, nil, anchored(`://([A-Za-z0-9]{32,})(?::[\w-]*)?@`), nil},
		{"authorization", []string{"authorization"}, nil, anchored(`(?i)authorization` + headerJoint + `(?:bearer|basic|token|bot|apikey) +(` + tokenChar + `{6,})`), isPlaceholder},
		{"authorization", []string{"authorization", "api-key", "private-token"}, nil, anchored(`(?i)(?:authorization|api-key|private-token)` + headerJoint + `(` + tokenChar + `{16,})`), isIdentifier},
		{"cookie", []string{"cookie"}, nil, anchored(`(?i)cookie\\*["']?: *\[?\\*["']?((?:[\w.-]+=` + cookieChar + `*; ?)*[\w.-]+=` + cookieChar + `{6,}(?:; ?[\w.-]+=` + cookieChar + `*)*)`), isPlainCookie},
		{"query-secret", []string{"token=", "secret=", "password=", "passwd=", "auth=", "apikey=", "api_key=", "api-key=", "access_key=", "signature=", "sig="},
			queryName, anchored(`[\w-]+=([\w.~+/=%-]{6,})`), isPlaceholder},
	}
})

// anchored compiles a pattern when it is first needed, which for most texts is never.
func anchored(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) })
}

// match returns the span of the secret, if one of this shape opens at text[at].
// Otherwise the span is empty, and its end is where to look next.
func (s *shape) match(text string, at int) (start, end int) {
	if s.follows != nil && !s.follows(text[:at]) {
		return at, at
	}
	bounds := s.pattern().FindStringSubmatchIndex(text[at:])
	if bounds == nil {
		return at, at
	}
	start, end = at+bounds[len(bounds)-2], at+bounds[len(bounds)-1]
	if s.harmless != nil && s.harmless(text[start:end]) {
		return end, end
	}
	return start, end
}

// wordBreak reports whether a word can start after before: "task-" holds no "sk-".
// Escapes such as \n, %3D and a colour code end in a letter, but part words too.
func wordBreak(before string) bool {
	if before == "" || !consistsOf(before[len(before)-1:], lower+upper+digits+"_") {
		return true
	}
	tail := before[max(len(before)-16, 0):]
	return strings.ContainsAny(tail, `\%[`) && endsInEscape().MatchString(tail)
}

var endsInEscape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\\[bfnrt]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}|\[[\d;]*[mK])$`)
})

// queryName reports whether before ends within the name of a query parameter.
func queryName(before string) bool {
	before = strings.TrimRight(before[max(len(before)-40, 0):], lower+upper+"_-")
	return strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&") || strings.HasSuffix(before, "&amp;") || strings.HasSuffix(before, `\u0026`)
}

// isPhrase recognises joined words, such as sk-ecdsa-sha2-nistp256 or ghp_put_your_own_token_here.
func isPhrase(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '-' || r == '_' }) {
		letters := strings.TrimRight(word, digits)
		if letters == "" || len(word) > shortestWord || !consistsOf(letters, lower) && !consistsOf(letters, upper) {
			return false
		}
	}
	return true
}

// isIdentifier recognises code, such as request.headers.authorization, where a header's value would stand.
func isIdentifier(text string) bool {
	return !strings.ContainsAny(text, digits) || strings.Contains(text, ".")
}

// isPlainCookie reports whether only attributes have values long enough to be secrets.
func isPlainCookie(cookies string) bool {
	for pair := range strings.SplitSeq(strings.ToLower(cookies), ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if len(value) >= shortestPassword && !slices.Contains([]string{"domain", "path", "max-age", "samesite"}, name) {
			return false
		}
	}
	return true
}
