package tree

import (
	"slices"
	"strings"
)

// rule is one line of an ignore file, as gitignore(5) defines it.
type rule struct {
	depth    int       // how many names lead to the folder of the ignore file
	segments []segment // one for each name in a path
	anchored bool      // otherwise the one segment matches a name at any depth
	dirOnly  bool
	negated  bool
}

// ruleSet is the rules in force somewhere, of which the last that matches decides.
type ruleSet struct {
	all    []rule
	byLast map[byte][]*rule
}

func newRuleSet(lists ...[]rule) *ruleSet {
	return &ruleSet{all: slices.Concat(lists...), byLast: map[byte][]*rule{}}
}

// endingIn gives, last first, the rules that can match a name with that last byte. Few can.
func (s *ruleSet) endingIn(last byte) []*rule {
	found, known := s.byLast[last]
	if known {
		return found
	}
	for i, r := range slices.Backward(s.all) {
		if name := r.segments[len(r.segments)-1]; name == nil || name[len(name)-1] == nil || name[len(name)-1].has(last) {
			found = append(found, &s.all[i])
		}
	}
	s.byLast[last] = found
	return found
}

// segment matches one name. Nil is "**", which matches any number of names.
type segment []*byteSet

// byteSet matches one byte. Nil is "*", which matches any number of bytes.
type byteSet [4]uint64

func (s *byteSet) has(b byte) bool { return s[b>>6]&(1<<(b&63)) != 0 }

func (s *byteSet) add(low, high byte) *byteSet {
	for b := int(low); b <= int(high); b++ {
		s[b>>6] |= 1 << (b & 63)
	}
	return s
}

func (s *byteSet) foldCase() {
	for lower := byte('a'); lower <= 'z'; lower++ {
		if upper := lower - 'a' + 'A'; s.has(lower) || s.has(upper) {
			s.add(lower, lower).add(upper, upper)
		}
	}
}

func (r *rule) matches(names []string, isDir bool) bool {
	if r.dirOnly && !isDir {
		return false
	}
	if !r.anchored {
		return r.segments[0].matches(names[len(names)-1])
	}
	names = names[r.depth:]
	return wildcard(len(r.segments), len(names),
		func(i int) bool { return r.segments[i] == nil },
		func(i, j int) bool { return r.segments[i].matches(names[j]) })
}

func (s segment) matches(name string) bool {
	// Most rules fail on the first or the last byte.
	if first, last := s[0], s[len(s)-1]; last != nil && !last.has(name[len(name)-1]) || first != nil && !first.has(name[0]) {
		return false
	}
	return wildcard(len(s), len(name),
		func(i int) bool { return s[i] == nil },
		func(i, j int) bool { return s[i].has(name[j]) })
}

// wildcard matches a pattern against a text. It only ever returns to the latest
// star, so no pattern takes more than quadratic time.
func wildcard(patternLen, textLen int, isStar func(int) bool, equal func(i, j int) bool) bool {
	i, star, resume := 0, -1, 0
	for j := 0; j < textLen; {
		switch {
		case i < patternLen && isStar(i):
			star, resume, i = i, j, i+1
		case i < patternLen && equal(i, j):
			i, j = i+1, j+1
		case star >= 0:
			resume++
			i, j = star+1, resume
		default:
			return false
		}
	}
	for i < patternLen && isStar(i) {
		i++
	}
	return i == patternLen
}

func parseRules(text string, depth int, foldCase bool) []rule {
	var rules []rule
	for line := range strings.SplitSeq(text, "\n") {
		line = trimSpaces(strings.TrimSuffix(line, "\r"))
		if strings.HasPrefix(line, "#") {
			continue
		}
		r := rule{depth: depth}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.dirOnly = strings.CutSuffix(line, "/")
		r.anchored = strings.Contains(line, "/")
		if r.compile(strings.TrimPrefix(line, "/"), foldCase) {
			rules = append(rules, r)
		}
	}
	return rules
}

// trimSpaces drops the trailing spaces that no backslash protects.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

// compile reports false for a pattern that can match nothing.
func (r *rule) compile(pattern string, foldCase bool) bool {
	for more := true; more; {
		var s segment
		if s, pattern, more = cutSegment(pattern, foldCase); len(s) == 0 {
			return false
		}
		switch {
		case !r.anchored || len(s) == 1 || slices.ContainsFunc(s, func(set *byteSet) bool { return set != nil }):
			r.segments = append(r.segments, s)
		case more:
			r.segments = append(r.segments, nil)
		default: // a final "**" needs at least one name
			r.segments = append(r.segments, s, nil)
		}
	}
	return true
}

// cutSegment reads a pattern up to its first slash. A malformed one gives no segment.
func cutSegment(pattern string, foldCase bool) (s segment, rest string, more bool) {
	for pattern != "" {
		c, set, negated := pattern[0], new(byteSet), false
		pattern = pattern[1:]
		switch c {
		case '*':
			s = append(s, nil)
			continue
		case '?':
			negated = true
		case '[':
			if negated = strings.IndexAny(pattern, "!^") == 0; negated {
				pattern = pattern[1:]
			}
			if set, pattern = cutClass(pattern); set == nil {
				return nil, "", false
			}
		case '\\':
			if pattern == "" {
				return nil, "", false
			}
			c, pattern = pattern[0], pattern[1:]
			fallthrough
		default:
			if c == '/' {
				return s, pattern, true
			}
			set.add(c, c)
		}
		if foldCase {
			set.foldCase()
		}
		if negated {
			*set = byteSet{^set[0], ^set[1], ^set[2], ^set[3]}
		}
		s = append(s, set)
	}
	return s, "", false
}

// cutClass reads the members of a bracket expression and its "]". A malformed one gives nil.
func cutClass(pattern string) (*byteSet, string) {
	set, low := new(byteSet), -1 // low is the member that may start a range
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == ']' && i > 0 {
			return set, pattern[i+1:]
		}
		if inner, _, _ := strings.Cut(pattern[i:], "]"); len(inner) > 2 && strings.HasPrefix(inner, "[:") && strings.HasSuffix(inner, ":") {
			if !set.addNamed(inner[2 : len(inner)-1]) {
				break
			}
			i, low = i+len(inner), -1
			continue
		}
		isRange := pattern[i] == '-' && low >= 0 && i+1 < len(pattern) && pattern[i+1] != ']'
		if isRange {
			i++
		}
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		if isRange {
			set.add(byte(low), pattern[i])
			low = -1
		} else {
			set.add(pattern[i], pattern[i])
			low = int(pattern[i])
		}
	}
	return nil, ""
}

// addNamed adds a POSIX class, and reports whether there is one of that name.
func (s *byteSet) addNamed(class string) bool {
	ranges := map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
		"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
	}[class]
	for i := 0; i < len(ranges); i += 2 {
		s.add(ranges[i], ranges[i+1])
	}
	return ranges != ""
}
