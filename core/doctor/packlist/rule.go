package packlist

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	maxPatterns = 20_000 // of one folder, with braces expanded
	maxLength   = 4096   // of one rule
)

// A rule is a line of an ignore file. Rules take no notice of case.
type rule struct {
	keep     bool
	floating bool // it can match at any depth
	globs    [][]string
}

func parseRules(lines []string) (rules []rule, err error) {
	room := maxPatterns
	for _, line := range lines {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if len(line) > maxLength {
			return nil, fmt.Errorf(`a pattern in "files" or an ignore file is past the limit of %d bytes`, maxLength)
		}
		pattern := strings.TrimLeft(line, "!")
		r := rule{keep: (len(line)-len(pattern))%2 == 1}
		choices := expandBraces(pattern, room)
		if room -= len(choices); room < 0 {
			return nil, fmt.Errorf(`"files" or an ignore file is past the limit of %d patterns`, maxPatterns)
		}
		for _, choice := range choices {
			glob := segments(choice)
			r.globs = append(r.globs, glob)
			r.floating = r.floating || len(glob) == 1 || len(glob) == 2 && glob[1] == ""
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// expandBraces stops once it has more than most choices.
func expandBraces(pattern string, most int) []string {
	choices := []string{pattern}
	for i := 0; i < len(choices) && len(choices) <= most; {
		text := choices[i]
		open := strings.LastIndexByte(text, '{')
		inside, after, closed := strings.Cut(text[open+1:], "}")
		if open < 0 || !closed || !strings.Contains(inside, ",") {
			i++
			continue
		}
		choices[i] = choices[len(choices)-1] // their order does not matter
		choices = choices[:len(choices)-1]
		for option := range strings.SplitSeq(inside, ",") {
			choices = append(choices, text[:open]+option+after)
		}
	}
	return choices
}

// segments splits at runs of slashes. A slash at either end leaves an empty segment.
func segments(name string) []string {
	for strings.Contains(name, "//") {
		name = strings.ReplaceAll(name, "//", "/")
	}
	return strings.Split(strings.ToLower(name), "/")
}

// A spelling is the segments of "/name/". Rules are tried with and without each slash.
type spelling []string

func spell(name string) spelling { return append(segments("/"+name), "") }

func (r rule) matchesFile(name spelling) bool { return r.matches(name[:len(name)-1], false) }

// matchesFolder is also true where a rule that keeps could match something inside.
func (r rule) matchesFolder(name spelling) bool {
	return r.matches(name, false) || r.keep && r.matches(name[:len(name)-1], true)
}

func (r rule) matches(rooted []string, partly bool) bool {
	base := rooted[len(rooted)-1]
	if base == "" {
		base = rooted[len(rooted)-2]
	}
	return slices.ContainsFunc(r.globs, func(glob []string) bool {
		if len(glob) == 1 {
			return matchSegment(glob[0], base)
		}
		return matchPath(glob, rooted, partly) || matchPath(glob, rooted[1:], partly)
	})
}

// matchPath follows every way through glob at once, so that many ** take no longer than one.
func matchPath(glob, name []string, partly bool) bool {
	reached, next := make([]bool, len(glob)+1), make([]bool, len(glob)+1)
	reached[0] = true
	for i, segment := range name {
		for at, part := range glob {
			switch {
			case !reached[at]:
			case part != "**":
				next[at+1] = matchSegment(part, segment)
			case partly || at == len(glob)-1:
				return true
			default:
				next[at], reached[at+1] = true, true
			}
		}
		if reached[len(glob)] && segment == "" && i == len(name)-1 {
			return true
		}
		reached, next = next, reached
		clear(next)
	}
	return reached[len(glob)] || partly && slices.Contains(reached, true)
}

func matchSegment(pattern, name string) bool {
	if name == "" || !strings.ContainsAny(pattern, `*?[(\`) {
		return pattern == name
	}
	before, rest, _ := strings.Cut(pattern, "(")
	options, after, closed := strings.Cut(rest, ")")
	if !closed || before == "" || !strings.ContainsAny(before[len(before)-1:], "@?!+*") {
		return doublestar.MatchUnvalidated(pattern, name)
	}
	kind, before := before[len(before)-1], before[:len(before)-1]
	group := "{" + strings.ReplaceAll(options, "|", ",") + "}"
	if kind == '!' {
		return doublestar.MatchUnvalidated(before+"*"+after, name) && !doublestar.MatchUnvalidated(before+group+after, name)
	}
	// A group that may repeat is matched once at most.
	optional := kind == '?' || kind == '*'
	return doublestar.MatchUnvalidated(before+group+after, name) || optional && doublestar.MatchUnvalidated(before+after, name)
}
