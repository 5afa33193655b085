package needle

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// Bounds on a Matcher's memory, of a few MiB in all.
const (
	maxStates    = 2000
	maxWideSteps = 100_000
)

// Matcher tells what regexp's Match does, about ten times as fast. It runs regexp's own
// program as an automaton whose states are worked out when they are first reached.
// It is not safe for concurrent use.
type Matcher struct {
	fallback *regexp.Regexp // for a pattern that needs too many states
	program  *syntax.Prog
	start    *state
	states   map[string]*state
	wide     map[wideStep]*state
	matched  state
	failed   state
}

// state is where the program can stand after some text.
type state struct {
	ascii    [utf8.RuneSelf]*state // the state after each character, if known
	atEnd    *state
	threads  []uint32 // instructions to go on from
	previous rune     // stands for the last character: none, one of a word, a newline or any other
}

type wideStep struct {
	from *state
	char rune
}

const noChar = -1

// NewMatcher takes a pattern from regexp.Compile.
func NewMatcher(re *regexp.Regexp) *Matcher {
	parsed, _ := syntax.Parse(re.String(), syntax.Perl) // it has been compiled once
	program, _ := syntax.Compile(parsed.Simplify())
	return &Matcher{fallback: re, program: program, start: &state{previous: noChar}, states: map[string]*state{}, wide: map[wideStep]*state{}}
}

// Match reports whether text holds a match.
func (m *Matcher) Match(text []byte) bool {
	at := m.start
	for i := 0; i < len(text); {
		if c := text[i]; c < utf8.RuneSelf && at.ascii[c] != nil {
			at, i = at.ascii[c], i+1
		} else if len(m.states) > maxStates {
			return m.fallback.Match(text)
		} else {
			char, size := utf8.DecodeRune(text[i:])
			at, i = m.remembered(at, char), i+size
		}
		if at == &m.matched || at == &m.failed {
			return at == &m.matched
		}
	}
	if at.atEnd == nil {
		at.atEnd = m.step(at, noChar)
	}
	return at.atEnd == &m.matched
}

// remembered is step, with the result kept.
func (m *Matcher) remembered(from *state, char rune) *state {
	if char < utf8.RuneSelf {
		from.ascii[char] = m.step(from, char)
		return from.ascii[char]
	}
	next := m.wide[wideStep{from, char}]
	if next == nil {
		if next = m.step(from, char); len(m.wide) < maxWideSteps {
			m.wide[wideStep{from, char}] = next
		}
	}
	return next
}

// step follows every thread, and a new one, over one character or the end of the text.
func (m *Matcher) step(from *state, char rune) *state {
	holds, visited := syntax.EmptyOpContext(from.previous, char), make([]bool, len(m.program.Inst))
	var threads []uint32
	for queue := append(slices.Clone(from.threads), uint32(m.program.Start)); len(queue) > 0; queue = queue[1:] {
		if visited[queue[0]] {
			continue
		}
		visited[queue[0]] = true
		switch inst := &m.program.Inst[queue[0]]; inst.Op {
		case syntax.InstMatch:
			return &m.matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			queue = append(queue, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			queue = append(queue, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				queue = append(queue, inst.Out)
			}
		default:
			if char != noChar && inst.MatchRune(char) {
				threads = append(threads, inst.Out)
			}
		}
	}
	if char == noChar || threads == nil && m.program.StartCond()&syntax.EmptyBeginText != 0 {
		return &m.failed
	}
	return m.stateOf(threads, char)
}

func (m *Matcher) stateOf(threads []uint32, previous rune) *state {
	if syntax.IsWordChar(previous) {
		previous = 'a'
	} else if previous != '\n' {
		previous = ' '
	}
	slices.Sort(threads)
	threads = slices.Compact(threads)
	key := fmt.Sprint(previous, threads)
	if m.states[key] == nil {
		m.states[key] = &state{threads: threads, previous: previous}
	}
	return m.states[key]
}
