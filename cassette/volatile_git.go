package cassette

import (
	"regexp"
	"strings"
	"sync"
)

// gitMasks take out of a command's output what git says of the repository.
// That changes with every commit, the one that lands the cassette first of all,
// and tells nothing of the code: changes to files are compared by themselves.
func gitMasks(command string) masks {
	h := compiledGitPatterns()
	if !h.query.MatchString(command) {
		return nil
	}
	for _, pipeline := range h.separator.Split(command, -1) {
		if pipeline = strings.TrimSpace(pipeline); !h.gitOnly.MatchString(pipeline) {
			return h.formats
		}
	}
	return h.everything
}

type gitPatterns struct {
	query, separator, gitOnly *regexp.Regexp
	formats, everything       masks
}

var compiledGitPatterns = sync.OnceValue(func() gitPatterns {
	const query = `git (?:--no-pager |-[Cc] \S+ )*(?:status|diff|log|show|blame|branch|rev-parse|describe|remote|tag|shortlog)\b`
	return gitPatterns{
		query:     regexp.MustCompile(`\b` + query),
		separator: regexp.MustCompile(`&&|\|\||[;\n]`),
		// A pipeline that runs none of the project's code.
		gitOnly:    regexp.MustCompile(`^(?:(?:` + query + `|cd |echo\b)[^|(\x60]*(?:\| *(?:head|tail|cat|grep|wc|sort)\b[^|(\x60]*)*)?$`),
		everything: masksOf([][2]string{{`(?s).+`, ""}}),
		formats: masksOf([][2]string{
			// diff, and its --stat
			{`^diff --git .*\n?(?:(?:index|new|old|deleted|similarity|rename|Binary) .*\n?)*(?:--- .*\n\+\+\+ .*\n?(?:[-+ @\\].*\n?)*)?`, ""},
			{`^ (?:\S.* \| +(?:\d+ ?[-+]*|Bin .*)|\d+ files? changed.*)$\n?`, ""},
			// status, long and short
			{`^(?:Changes (?:to be committed|not staged for commit)|Untracked files):\n(?:(?:  \(|\t).*\n?)*`, ""},
			{`^(?:On branch|HEAD detached|Your branch|No commits yet|nothing to commit|nothing added to commit|no changes added to commit|  \(use "git)\b.*\n?`, ""},
			{`^(?:[MADR][ MD]| [MD]|\?\?|##) \S.*\n?`, ""},
			// log, long and short
			{`^commit [0-9a-f]{40}.*\n(?:(?:Merge|Author|Date): .*\n)+\n(?:    .*\n?)*`, ""},
			{`^[0-9a-f]{7,40}(?: .*)?$\n?`, ""},
			{`^\n`, ""},
		}),
	}
})
