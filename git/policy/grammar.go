package policy

import "strings"

type arity int

const (
	noValue       arity = iota
	attachedValue       // optional
	nextValue           // required
	nextValueIfAny
)

// What is said of an option that is refused.
const (
	startsProgram  = "names or starts another program: leave it out"
	reachesOutside = "reads or writes files that the command does not need: leave it out; the output is returned anyway"
	needsPerson    = "waits for an editor, an answer or standard input, and nobody is there: leave it out, and give messages and paths as arguments"
)

// A flag is one option as the table defines it.
type flag struct {
	name    string
	arity   arity
	file    bool   // its value names a file
	refusal string // empty if it is accepted
}

// A grammar finds a flag by any of its spellings, dashes included.
type grammar map[string]flag

const numberFlag = "-#"

func (s spec) grammar() grammar {
	flags := grammar{"--help": {name: "help", refusal: "starts a manual viewer: leave it out"}}
	if s.shared != nil {
		flags.addSpec(*s.shared, false)
	}
	flags.addSpec(s, true)
	return flags
}

func (g grammar) addSpec(s spec, negatable bool) {
	g.add(s.options, "", negatable)
	g.add(s.programs, startsProgram, negatable)
	g.add(s.outside, reachesOutside, negatable)
	g.add(s.person, needsPerson, negatable)
}

func (g grammar) add(entries, refusal string, negatable bool) {
	for entry := range strings.FieldsSeq(entries) {
		entry, fixed := strings.CutSuffix(entry, "!")
		names := strings.TrimRight(entry, "=<~?")
		defined := flag{name: names[strings.IndexByte(names, '|')+1:], refusal: refusal}
		switch entry[len(names):] {
		case "=":
			defined.arity = nextValue
		case "<":
			defined.arity, defined.file = nextValue, true
		case "~":
			defined.arity = nextValueIfAny
		case "?":
			defined.arity = attachedValue
		}
		for name := range strings.SplitSeq(names, "|") {
			g[dashed(name)] = defined
		}
		if negatable && !fixed && len(defined.name) > 1 {
			g[dashed(opposite(defined.name))] = flag{name: opposite(defined.name)}
		}
	}
}

func opposite(name string) string {
	if positive, negated := strings.CutPrefix(name, "no-"); negated {
		return positive
	}
	return "no-" + name
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}
