package redact

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// Lengths below which a value would match too much ordinary text.
const (
	shortestPassword = 6
	shortestSecret   = 8
	shortestWord     = 12 // for a value made of one kind of character
)

// dotenvVars returns the variables of dir's .env files, bar those made to be committed.
func dotenvVars(dir string) core.Vars {
	entries, _ := os.ReadDir(dir) // what dshkit cannot read, its tools cannot leak
	var vars core.Vars
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if (name == ".env" || strings.HasPrefix(name, ".env.")) && !containsAny(name, ".example", ".sample", ".template", ".tmpl", ".tpl", ".dist", ".schema") {
			found, _ := core.ReadDotenv(filepath.Join(dir, entry.Name()))
			vars = append(vars, found...)
		}
	}
	return vars
}

// secretsIn returns the secrets that a variable holds.
func secretsIn(name, value string) []string {
	var secrets []string
	if IsSecretName(name) && !isPlain(value, isPasswordName(name)) && !isPath(value) {
		secrets = append(secrets, value)
	}
	if password := urlPassword(value); !isPlain(password, true) {
		secrets = append(secrets, password)
		if decoded, err := url.PathUnescape(password); err == nil && !isPlain(decoded, true) {
			secrets = append(secrets, decoded)
		}
	}
	return secrets
}

// urlPassword returns the password as it is written. url.Parse would decode it,
// and refuses many connection strings that their drivers accept.
func urlPassword(value string) string {
	_, rest, _ := strings.Cut(value, "://")
	authority, _, _ := strings.Cut(rest, "/")
	_, password, _ := strings.Cut(authority[:max(strings.LastIndexByte(authority, '@'), 0)], ":")
	return password
}

func isPlain(value string, password bool) bool {
	if password {
		return len(value) < shortestPassword || isPlaceholder(value)
	}
	oneKind := consistsOf(value, lower) || consistsOf(value, upper) || consistsOf(value, digits)
	return len(value) < shortestSecret || isPlaceholder(value) || oneKind && len(value) < shortestWord
}

// isPath takes care over a leading slash, with which one base64 secret in 64 starts.
func isPath(value string) bool {
	if hasAnyPrefix(value, "./", "../", "~/") {
		return true
	}
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Stat(value)
	return err == nil || strings.Contains(value, ".") || consistsOf(value, lower+"/_-")
}

// isPlaceholder recognises what stands for a secret in code, templates and manuals.
func isPlaceholder(value string) bool {
	word := strings.ToLower(value)
	return hasAnyPrefix(word, "${", "$(", "{{", "#{", "%(", "%s", "%v", "%q", "your_", "your-") ||
		strings.HasPrefix(value, "$") && (consistsOf(value[1:], upper+digits+"_") || consistsOf(value[1:], lower+"_")) ||
		strings.HasPrefix(value, "<") && strings.HasSuffix(value, ">") ||
		strings.HasPrefix(value, "{") && consistsOf(word, lower+"{_.}") ||
		strings.Contains(value, "_") && consistsOf(value, upper+"_%") ||
		consistsOf(word, "x*.") ||
		slices.Contains([]string{
			"pass", "passwd", "password", "p@ssword", "pwd", "secret", "token", "test", "testing", "example", "changeme", "redacted",
			"postgres", "root", "admin", "guest", "default", "enabled", "disabled", "required", "undefined",
		}, word)
}

// spellings returns the forms that a secret takes in plain text, JSON and URLs.
func spellings(secret string) []string {
	inJSON := jsonEscaped(secret)
	inHTMLSafeJSON := strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`).Replace(inJSON)
	inQuery := url.QueryEscape(secret)
	forms := []string{
		secret, inJSON, jsonEscaped(inJSON), inHTMLSafeJSON, strings.ReplaceAll(inJSON, "/", `\/`),
		inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(secret), url.User(secret).String(),
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

func jsonEscaped(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // bad UTF-8 is reported, and also replaced
	return string(quoted[1 : len(quoted)-1])
}

const (
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
)

func consistsOf(text, characters string) bool { return strings.TrimLeft(text, characters) == "" }

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
