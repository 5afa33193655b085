package gitexec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"dshkit/core"
)

// unattended leaves git nothing to wait for. It leaves out ext:: and other helpers as transports.
func unattended(vars core.Vars) core.Vars {
	return vars.Without(misleads).With(
		"GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true", "GIT_PAGER=cat", "LC_ALL=C",
		"GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "SSH_ASKPASS=",
		"GIT_ALLOW_PROTOCOL="+allowedProtocols(vars),
	)
}

func allowedProtocols(vars core.Vars) string {
	if own := vars.Get("GIT_ALLOW_PROTOCOL"); own != "" {
		return own
	}
	return "file:git:http:https:ssh"
}

// misleads is true of a variable that points git at another repository, changes
// what its arguments mean, or has it print its traffic.
func misleads(name string) bool {
	name, ours := strings.CutPrefix(name, "GIT_")
	return ours && (strings.HasPrefix(name, "TRACE") || strings.HasSuffix(name, "_PATHSPECS") || slices.Contains([]string{
		"DIR", "COMMON_DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "INDEX_FILE", "PREFIX", "INTERNAL_SUPER_PREFIX", "NAMESPACE",
		"OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "GRAFT_FILE", "SHALLOW_FILE",
		"NO_REPLACE_OBJECTS", "REPLACE_REF_BASE", "CONFIG", "CONFIG_PARAMETERS", "REFLOG_ACTION", "DIFF_OPTS", "CURL_VERBOSE",
	}, name))
}

// asVariables adds settings to those that vars carries. Unlike -c, this takes a key with "=" in it.
func asVariables(vars core.Vars, settings []Setting) []string {
	count, _ := strconv.Atoi(vars.Get("GIT_CONFIG_COUNT"))
	var pairs []string
	for _, s := range settings {
		pairs = append(pairs, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, s.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, s.Value))
		count++
	}
	return append(pairs, fmt.Sprint("GIT_CONFIG_COUNT=", count))
}

// Over HTTP a token often stands where the user's name would. The second form is a password with a bare "/".
var httpUser = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(https?://)(?:[^/\s"']+|[^/\s"':]+:\d*[^\d/\s"'][^\s"']*)@`)
})

// Redact takes credentials out of text: the secrets of the environment, known
// shapes, and whatever stands before the host in an HTTP URL. Lines keep their numbers.
func (r *Repo) Redact(text string) string {
	if text = r.secrets().Lines(text); !strings.Contains(text, "://") {
		return text
	}
	return httpUser().ReplaceAllString(text, "${1}[REDACTED:credentials]@")
}

// Vars is the environment that git runs in, which locates the user's settings.
func (r *Repo) Vars() core.Vars { return r.vars }
