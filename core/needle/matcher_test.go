package needle

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatcherAgreesWithRegexp(t *testing.T) {
	chars := []string{"a", "b", "K", "\u212A", "_", " ", "\n", "é", "中", "\uFFFD"}
	operators := []string{".", `\w`, `\s`, `\pL`, "[^a]", `\b`, `\B`, "^", "$", `\z`, "*", "+", "?", "{2}", "*?", "|", "(a|)", "(^|b)", "(?:a*b?)*", `[^\x00-\x{10FFFF}]`, "(?i)", "(?m)", "(?s)"}
	joined := func(parts []string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 7), func(drawn []string) string { return strings.Join(drawn, "") })
	}
	patterns, texts := joined(append(operators, chars...)), joined(append(chars, "k", "\xff", "\xe4"))
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			re, err := regexp.Compile(patterns.Draw(t, "pattern"))
			if err != nil {
				continue
			}
			matcher := NewMatcher(re)
			for range 20 {
				if text := texts.Draw(t, "text"); matcher.Match([]byte(text)) != re.MatchString(text) {
					t.Fatalf("%q in %q: regexp says %v", re, text, re.MatchString(text))
				}
			}
		}
	})
}

func TestMatcherBoundsItsStates(t *testing.T) {
	matcher, random := NewMatcher(regexp.MustCompile("a[ab]{20}c")), rand.New(rand.NewPCG(1, 1))
	var text []byte
	for range 10 * maxStates {
		text = append(text, "ab"[random.IntN(2)])
	}
	if matcher.Match(text) || !matcher.Match(append(text, strings.Repeat("a", 21)+"c"...)) || len(matcher.states) > maxStates+1 {
		t.Errorf("a wrong answer, or %d states", len(matcher.states))
	}
}
