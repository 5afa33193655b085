package sandbox

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"dshkit/core"
	"dshkit/core/redact"
)

var urlWithPassword = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://[^/\s:@]*:[^/\s]+@`) })

// toolEnv is the environment of commands: no secrets, nothing that waits for a
// person, and temporary files and caches where they can be written.
func toolEnv(policy Policy) (core.Vars, error) {
	env := WithoutSecrets(policy.Vars).With(
		"NO_COLOR=1", "TERM=dumb", "PAGER=cat", "GIT_PAGER=cat", "DSH_SHELL=1",
		"EDITOR=false", "VISUAL=false", "GIT_EDITOR=false", "GIT_SEQUENCE_EDITOR=false", "GIT_MERGE_AUTOEDIT=no",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
		"GIT_OPTIONAL_LOCKS=0", // `git status` would try to refresh the index
		"TMPDIR="+policy.Temp, "TMP="+policy.Temp, "TEMP="+policy.Temp,
	)
	if policy.SessionID != "" {
		env = env.With("DSH_SESSION_ID=" + policy.SessionID)
	}
	if policy.Mode == core.FullAccess || policy.Cache == "" {
		return env, nil
	}
	return withCaches(env, policy)
}

// WithoutSecrets is what a program that the agent can use may see of the caller's environment.
func WithoutSecrets(vars core.Vars) core.Vars {
	return vars.Without(func(name string) bool {
		value := vars.Get(name)
		return withheld(name) || strings.Contains(value, "@") && urlWithPassword().MatchString(value)
	})
}

func withheld(name string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return redact.IsSecretName(name) ||
		slices.ContainsFunc([]string{"DSH_", "DSHKIT_", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"}, hasPrefix) ||
		// A hook that starts dshkit has these set, and they would point git at another repository.
		slices.Contains([]string{
			"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_NAMESPACE",
			"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE",
			"GIT_CONFIG", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "SSH_ASKPASS",
		}, name)
}
