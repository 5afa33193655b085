package semver

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

type comparator struct{ operator, version string }

func (c comparator) holds(order int) bool {
	return strings.Contains(c.operator, [...]string{"<", "=", ">"}[order+1])
}

var (
	buildSuffix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*`) })
	looseSign   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([<>=~^])\s+([0-9vxX*])`) })
	tokenShape  = sync.OnceValue(func() *regexp.Regexp {
		const part = `(0|[1-9]\d{0,15}|[xX*])`
		return regexp.MustCompile(`^(\^|~>?|[<>]?=?)([v=]*)` + part + `(?:\.` + part + `(?:\.` + part + `(-[0-9A-Za-z.-]+)?)?)?$`)
	})
)

// A token is an operator and a version that may be partial.
type token struct {
	operator   string
	numbers    []int64 // those before the first wildcard
	prerelease string  // with its hyphen
	irregular  bool    // a number follows a wildcard, or a stray sign precedes a complete version
}

func parseToken(text string) (token, bool) {
	m := tokenShape().FindStringSubmatch(text)
	if m == nil || !Valid("0.0.0"+m[6]) {
		return token{}, false
	}
	t := token{operator: m[1]}
	for i, part := range m[3:6] {
		switch n, err := strconv.ParseInt(part, 10, 64); {
		case err == nil && i == len(t.numbers):
			t.numbers = append(t.numbers, n)
		case err == nil:
			t.irregular = true
		}
	}
	if t.complete() {
		t.prerelease, t.irregular = m[6], m[2] != "" && m[2] != "v"
	}
	return t, true
}

func (t token) complete() bool { return len(t.numbers) == 3 }

func spell(numbers []int64, prerelease string) string {
	var n [3]int64
	copy(n[:], numbers)
	return fmt.Sprintf("v%d.%d.%d%s", n[0], n[1], n[2], prerelease)
}

// floor is the lowest version that t stands for. A partial one takes lowest as its prerelease.
func (t token) floor(lowest string) string {
	if t.complete() {
		return spell(t.numbers, t.prerelease)
	}
	return spell(t.numbers, lowest)
}

// next raises the number at index and drops those after it.
func (t token) next(index int, prerelease string) string {
	return spell(append(slices.Clone(t.numbers[:index]), t.numbers[index]+1), prerelease)
}

func (t token) comparators(lowest string) []comparator {
	last := len(t.numbers) - 1
	upTo := func(index int) []comparator {
		return []comparator{{">=", t.floor(lowest)}, {"<", t.next(index, "-0")}}
	}
	switch {
	case last < 0 && (t.operator == "<" || t.operator == ">"):
		return []comparator{{"<", "v0.0.0-0"}}
	case last < 0:
		return nil
	case t.operator == "^":
		if first := slices.IndexFunc(t.numbers, func(n int64) bool { return n != 0 }); first >= 0 {
			return upTo(first)
		}
		return upTo(last)
	case strings.HasPrefix(t.operator, "~"):
		return upTo(min(last, 1))
	case t.complete() && t.operator == "":
		return []comparator{{"=", t.floor(lowest)}}
	case t.complete(), t.operator == ">=":
		return []comparator{{t.operator, t.floor(lowest)}}
	case t.operator == ">":
		return []comparator{{">=", t.next(last, lowest)}}
	case t.operator == "<":
		return []comparator{{"<", t.floor("-0")}}
	case t.operator == "<=":
		return []comparator{{"<", t.next(last, "-0")}}
	}
	return upTo(last)
}

// parseRange gives the alternatives of a range. Within one, every comparator has to hold.
func parseRange(text string, includePrerelease bool) (alternatives [][]comparator, ok bool) {
	lowest := ""
	if includePrerelease {
		lowest = "-0"
	}
	text = looseSign().ReplaceAllString(buildSuffix().ReplaceAllString(text, ""), "$1$2")
	for alternative := range strings.SplitSeq(text, "||") {
		all, ok := parseAlternative(strings.Fields(alternative), lowest)
		if !ok {
			return nil, false
		}
		alternatives = append(alternatives, slices.DeleteFunc(all, func(c comparator) bool { return c == comparator{">=", "v0.0.0" + lowest} }))
	}
	if slices.ContainsFunc(alternatives, func(all []comparator) bool { return len(all) == 0 }) {
		return [][]comparator{nil}, true // "anything" replaces the others, and the prereleases they name
	}
	return alternatives, true
}

func parseAlternative(words []string, lowest string) (all []comparator, ok bool) {
	if len(words) == 3 && words[1] == "-" {
		return parseHyphen(words[0], words[2], lowest)
	}
	for _, word := range words {
		t, ok := parseToken(word)
		if !ok || t.irregular && word[0] != '^' && word[0] != '~' {
			return nil, false
		}
		all = append(all, t.comparators(lowest)...)
	}
	return all, true
}

func parseHyphen(first, last, lowest string) ([]comparator, bool) {
	from, fromOK := parseToken(first)
	to, toOK := parseToken(last)
	if !fromOK || !toOK || from.operator != "" || to.operator != "" {
		return nil, false
	}
	from.operator, to.operator = ">=", "<="
	if from.prerelease == "" {
		from.prerelease = lowest
	}
	return append(from.comparators(lowest), to.comparators(lowest)...), true
}
