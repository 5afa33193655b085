package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxCharacters = 800
	maxWords      = 80
)

// Check classifies one command line from its text alone.
func Check(line string) Verdict {
	p, err := read(line)
	if err != nil {
		return Verdict{Risk: Reject, Reasons: []string{err.Error()}}
	}
	if reasons := p.refusals(); len(reasons) > 0 {
		return Verdict{Risk: Reject, Reasons: reasons}
	}
	p.Remote = p.contactsRemote()
	verdict := Verdict{Args: p.argsToRun(), Command: p.Command}
	verdict.Risk, verdict.Reasons = p.classify()
	return verdict
}

// read looks for secrets before it parses, so that no error can repeat one.
func read(line string) (*parser, error) {
	if utf8.RuneCountInString(line) > maxCharacters {
		return nil, fmt.Errorf("the command is longer than %d characters: split it into steps, or give a long message with -F FILE", maxCharacters)
	}
	words, err := split(line)
	if err != nil {
		return nil, err
	}
	if len(words) > maxWords {
		return nil, fmt.Errorf("the command has more than %d words: split it into steps, or name folders in place of files", maxWords)
	}
	if slices.ContainsFunc(words, holdsSecret) {
		return nil, errSecret
	}
	if len(words) == 0 || words[0] != "git" {
		return nil, errors.New("the command must start with the word git, with no variable or other program before it")
	}
	words = words[1:]
	for len(words) > 0 && (words[0] == "--no-pager" || words[0] == "-P") {
		words = words[1:]
	}
	if len(words) == 0 || strings.HasPrefix(words[0], "-") {
		return nil, errors.New("a subcommand must follow git, with no option before it but --no-pager: it runs at the root of the work tree, with the repository's own settings")
	}
	return parse(words)
}

func (p *parser) argsToRun() []string {
	switch {
	case p.Subcommand == "checkout" && len(p.Operands) == 1 && !p.dashed && !p.checksOutPaths():
		// Git now reads the word as a revision, and fails on a file's name instead of discarding its edits.
		return append(p.args, "--")
	case p.Subcommand == "shortlog" && len(p.Operands) == 0 && !p.Has("all", "branches", "tags", "remotes", "glob", "reflog"):
		// Away from a terminal it would read a log from standard input, and print nothing.
		return slices.Insert(p.args, 1, "HEAD")
	}
	return p.args
}

func (p *parser) classify() (Risk, []string) {
	switch {
	case p.isDryRun() && p.Remote:
		return Normal, []string{"a dry run, which contacts a remote"}
	case p.isDryRun():
		return Safe, []string{"a dry run, which changes nothing"}
	}
	if reasons := p.hazards(); len(reasons) > 0 {
		return High, reasons
	}
	switch {
	case p.spec.reads || p.onlyReads():
		return Safe, []string{"only reads"}
	case p.Remote:
		return Normal, []string{"contacts a remote, and loses nothing"}
	}
	return Normal, []string{"can change the repository, and loses nothing"}
}

func (c Command) is(names ...string) bool { return slices.Contains(names, c.name()) }

func (c Command) isDryRun() bool {
	return c.Has("dry-run") && c.is("add", "clean", "mv", "rm", "commit", "push", "fetch")
}

// onlyReads knows the reading forms of subcommands that can also write.
func (c Command) onlyReads() bool {
	lists := c.Has("list", "show-current", "contains", "no-contains", "with", "without", "merged", "no-merged", "points-at")
	bare := len(c.AllOperands()) == 0
	switch c.Subcommand {
	case "hash-object":
		return !c.Has("w")
	case "branch":
		return lists || bare && !c.Has("move", "copy", "track", "set-upstream", "set-upstream-to", "unset-upstream")
	case "tag":
		return lists || c.Has("verify") || bare && !c.Has("message", "file")
	}
	return false
}

// transfers reports whether the first operand is a repository.
func (c Command) transfers() bool { return c.is("fetch", "pull", "push", "ls-remote") }

func (c Command) contactsRemote() bool {
	return c.transfers() || c.is("remote prune", "remote update") ||
		c.is("remote show") && !c.Has("n") && len(c.AllOperands()) > 0 ||
		c.is("remote add") && c.Has("fetch") || c.is("remote set-head") && c.Has("auto")
}

// repositories lists the remotes, URLs or paths that a transfer names.
func (c Command) repositories() []string {
	if !c.transfers() {
		return nil
	}
	named := c.AllOperands()
	if !c.Has("multiple") {
		named = named[:min(len(named), 1)]
	}
	if repository, given := c.Value("repo"); given {
		named = append(named, repository)
	}
	return named
}

func (c Command) refspecs() []string {
	var refspecs []string
	if operands := c.AllOperands(); len(operands) > 1 && !c.Has("multiple") {
		refspecs = operands[1:]
	}
	for _, option := range c.Options {
		if option.Name == "refmap" {
			refspecs = append(refspecs, option.Value)
		}
	}
	return refspecs
}
