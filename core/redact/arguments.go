package redact

import (
	"strings"
	"unicode"

	"dshkit/core"
)

// InArguments returns, as variables for New, what a command line may hold of
// secrets: NAME=X, --token=X, --api-key X and postgres://user:X@host.
func InArguments(args []string) (vars core.Vars) {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && strings.HasPrefix(arg, "-") && i+1 < len(args) {
			value = args[i+1]
		}
		isProse := strings.ContainsFunc(name, unicode.IsSpace)
		if name = strings.TrimLeft(name, "-"); !isProse && (IsSecretName(name) || strings.Contains(value, "://")) {
			vars = append(vars, name+"="+value)
		}
		vars = append(vars, "url="+arg)
	}
	return vars
}
