package sandbox

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"dshkit/core/proc"
)

const (
	maxDenials      = 5
	maxDenialLength = 300
	cannotExecute   = 126 // a shell's status for a program without the right to run
)

// The kernel does not say what it refused, so denials are read from what programs print.
type denialPatterns struct {
	readOnly, denied, notPermitted, busy *regexp.Regexp // an error's text, where errors stand in a line
	unrelated, writing, quoted           *regexp.Regexp
}

var patterns = sync.OnceValue(func() denialPatterns {
	asError := func(text string) *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:[:\]] |\(|^)` + text + `(?:$|[:,)]| \(os error| @ | at )`)
	}
	return denialPatterns{
		readOnly:     asError("read-only file system"),
		denied:       asError("permission denied"),
		notPermitted: asError("operation not permitted"),
		busy:         asError("device or resource busy"),
		unrelated: regexp.MustCompile(`(?i)^(?:\S+:\d+:|[-+#]|//|(?:cat|find|grep|rg|ls|du|head|tail|less|stat|kill|ssh|scp|rsync): )` +
			`|for reading|cannot (?:access|read|open directory)|\b(?:connect|dial|listen|bind|exec|cd|kill)[: ]`),
		writing: regexp.MustCompile(`(?i)^\S*sh: (?:line )?\d+: |(?:cannot|can't|could not|couldn't|unable to|failed to) ` +
			`(?:create|touch|remove|move|write|lock|make|open temporary)|^permission denied \(os error 13\)$`),
		quoted: regexp.MustCompile("(?:^|[ (])['\"‘`]([^'\"’`]+)['\"’`]"),
	}
})

// denials returns the lines of output that show a write which the sandbox refused.
func (l *layout) denials(output string, exit proc.Exit, isolation isolation) (lines []string) {
	output = strings.TrimSpace(output)
	if exit.Code == cannotExecute {
		output = output[:strings.LastIndexByte(output, '\n')+1]
	}
	for line := range strings.Lines(output) {
		if !l.showsDenial(strings.TrimRight(line, " \r\n"), isolation) {
			continue
		}
		line = strings.TrimSpace(line)
		line = strings.ToValidUTF8(line[:min(len(line), maxDenialLength)], "")
		if !slices.Contains(lines, line) && len(lines) < maxDenials {
			lines = append(lines, line)
		}
	}
	return lines
}

func (l *layout) showsDenial(line string, isolation isolation) bool {
	lower := strings.ToLower(line)
	if !slices.ContainsFunc([]string{"read-only", "denied", "not permitted", "busy"}, func(word string) bool { return strings.Contains(lower, word) }) {
		return false
	}
	p := patterns()
	if p.unrelated.MatchString(line) {
		return false
	}
	line = strings.TrimSpace(line)
	// Each backend fails in its own way. Only the mounts' error has no everyday cause.
	ambiguous := p.denied
	switch {
	case runtime.GOOS == "darwin":
		ambiguous = p.notPermitted
	case isolation == layered && p.readOnly.MatchString(line):
		return true
	case isolation == layered && p.denied.MatchString(line):
		return slices.ContainsFunc(namedPaths(line, p.denied.FindStringIndex(line)[0]), func(path string) bool {
			return l.rules[resolved(from(l.workspace, path))] == secret
		})
	case isolation == layered:
		ambiguous = p.busy
	}
	at := ambiguous.FindStringIndex(line)
	if at == nil {
		return false
	}
	ordinary := false
	for _, path := range namedPaths(line, at[0]) {
		path = resolved(from(l.workspace, path))
		if l.objection(path) != "" || l.holdsSealed(path) {
			return true
		}
		ordinary = ordinary || exists(path)
	}
	return !ordinary && p.writing.MatchString(line)
}

// namedPaths returns what is quoted in a line, or else the path that stands before its error.
func namedPaths(line string, errorAt int) (paths []string) {
	for _, match := range patterns().quoted.FindAllStringSubmatch(line, -1) {
		paths = append(paths, match[1])
	}
	if paths != nil {
		return paths
	}
	clauses := strings.Split(line[:errorAt], ": ")
	words := strings.Fields(clauses[len(clauses)-1])
	if start := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word, "/.") }); start >= 0 {
		return []string{strings.Join(words[start:], " ")}
	}
	return nil
}
