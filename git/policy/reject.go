package policy

import (
	"errors"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dshkit/core/redact"
)

var (
	errSecret = errors.New("the command holds a token, a password or an http user name: leave it out, and let a credential helper or an ssh key sign in")

	secrets = sync.OnceValue(func() *redact.Redactor { return redact.New(nil) })
	// Redaction spares user names and what looks like a placeholder. A stored command may hold neither.
	urlCredential = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)https?://[^/\s]*@|://[^/\s:\[]*:[^/\s]*@`)
	})
	remoteHelper = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w+.-]*::`) })
)

func holdsSecret(text string) bool {
	return len(secrets().Find(text)) > 0 || strings.Contains(text, "://") && urlCredential().MatchString(text)
}

// refusals says why a command that parses may never run. It repeats no value and no operand.
func (p *parser) refusals() []string {
	var reasons []string
	for _, option := range p.written {
		reasons = append(reasons, p.optionRefusal(option))
	}
	reasons = append(reasons, p.operandRefusal(), p.formRefusal())
	return distinct(reasons)
}

// optionRefusal holds a value against the command even if --no- follows:
// git has opened the file by then, or keeps the value anyway.
func (p *parser) optionRefusal(option given) string {
	name := dashed(option.name)
	switch {
	case holdsSecret(option.value): // as in -mTOKEN, where it starts no word
		return errSecret.Error()
	case option.refusal != "" && (option.arity != noValue || p.Has(option.name)):
		return name + " " + option.refusal
	case option.file && option.value == "-":
		return name + " would read standard input: name a file in the work tree"
	case option.file && leavesRoot(option.value):
		return name + " names a file outside the work tree: give a path from its root"
	case option.name == "strategy" && !slices.Contains([]string{"ort", "recursive", "resolve", "octopus", "ours", "subtree"}, option.value):
		return "that strategy would start another program: use ort, recursive, resolve, octopus, ours or subtree"
	}
	return ""
}

func (p *parser) operandRefusal() string {
	repositories := p.repositories()
	if p.Subcommand == "remote" {
		repositories = p.AllOperands()
	}
	switch paths := p.possiblePaths(); {
	case slices.ContainsFunc(repositories, func(name string) bool { return remoteHelper().MatchString(name) }):
		return "an address of the form helper::address starts another program: name a configured remote"
	case slices.ContainsFunc(paths, leavesRoot):
		return "a path is absolute or climbs out of the work tree: give paths from its root"
	case p.is("diff", "hash-object") && slices.Contains(paths, "-"):
		return "- stands for standard input: name a file in the work tree"
	}
	return ""
}

func (p *parser) possiblePaths() []string {
	if !p.spec.paths {
		return nil
	}
	operands := p.AllOperands()
	if p.Subcommand == "grep" && !p.Has("e", "f") {
		// The pattern is the first operand that is not a bracket of an expression.
		if pattern := slices.IndexFunc(operands, func(word string) bool { return word != "(" && word != ")" }); pattern >= 0 {
			return operands[pattern+1:]
		}
	}
	return operands
}

func leavesRoot(name string) bool {
	clean := path.Clean(filepath.ToSlash(name))
	return path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../") || filepath.IsAbs(name)
}

// formRefusal judges the options in force together.
func (c Command) formRefusal() string {
	fixup, _ := c.Value("fixup")
	rebase, _ := c.Value("rebase")
	switch {
	case c.is("config") && !c.readsConfig():
		return errConfigWrite.Error()
	case c.is("commit") && !c.Has("message", "file", "reuse-message", "fixup", "amend", "no-edit", "dry-run"):
		return "a commit without a message opens an editor: add -m MESSAGE"
	case strings.HasPrefix(fixup, "amend:") || strings.HasPrefix(fixup, "reword:"):
		return "--fixup=amend: and --fixup=reword: open an editor: use --fixup COMMIT, or --amend -m MESSAGE"
	case rebase == "interactive" || rebase == "i":
		return "an interactive rebase opens an editor: use --rebase with no value"
	case c.is("tag") && c.Has("annotate", "sign", "local-user") && !c.Has("message", "file"):
		return "an annotated tag without a message opens an editor: add -m MESSAGE"
	}
	return ""
}

// readsConfig wants a dot in a lone key: newer gits take a word without one, such as edit, for a verb.
func (c Command) readsConfig() bool {
	operands := c.AllOperands()
	return c.Has("get", "get-all", "get-regexp", "list") || len(operands) == 1 && strings.Contains(operands[0], ".")
}

// distinct drops the empty reasons and the repeated ones.
func distinct(reasons []string) []string {
	var kept []string
	for _, reason := range reasons {
		if reason != "" && !slices.Contains(kept, reason) {
			kept = append(kept, reason)
		}
	}
	return kept
}
