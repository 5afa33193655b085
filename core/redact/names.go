package redact

import (
	"slices"
	"strings"
)

// IsSecretName reports whether a variable with this name is likely to hold a secret.
func IsSecretName(name string) bool {
	name = strings.ToUpper(name)
	for _, harmless := range []string{"KEYBOARD", "KEYMAP", "KEYWORD", "KEYTIMEOUT", "TOKENIZER", "MAX_TOKENS", "GIT_CONFIG_KEY_"} {
		name = strings.ReplaceAll(name, harmless, "_")
	}
	return isPasswordName(name) || strings.TrimPrefix(name, "DSHKIT_") == "NOTIFY" ||
		containsAny(name, "KEY", "TOKEN", "SECRET", "CREDENTIAL", "AUTHORIZATION", "AUTH_CONFIG", "WEBHOOK") ||
		slices.Contains([]string{"AUTH", "PAT", "JWT", "COOKIE", "CREDS"}, lastWord(name))
}

func isPasswordName(name string) bool {
	name = strings.ToUpper(name)
	return containsAny(name, "PASSWORD", "PASSWD", "PASSPHRASE", "SSHPASS") || lastWord(name) == "PASS" || strings.HasSuffix(name, "_PWD")
}

func lastWord(name string) string { return name[strings.LastIndexAny(name, "_-.")+1:] }

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
