package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dshkit/core"
)

// A parser reads the words after "git".
type parser struct {
	Command
	spec    spec
	flags   grammar
	rest    []string
	args    []string // the words read so far, as they will be run
	written []given  // every option, cancelled or not
	dashed  bool     // there is a "--"
}

type given struct {
	flag
	value string
}

func parse(words []string) (*parser, error) {
	p := &parser{rest: words}
	p.Subcommand = p.take()
	verbGiven, err := p.readVerb()
	if err != nil {
		return nil, err
	}
	p.spec = specs()[p.name()]
	p.flags = p.spec.grammar()
	if err := p.readArguments(); err != nil {
		return nil, err
	}
	// Git would not take these for paths or names, but for a verb out of place.
	if !verbGiven && (p.Subcommand == "stash" && len(p.Operands) > 0 || p.Subcommand == "remote" && len(p.AllOperands()) > 0) {
		return nil, unknownVerb(p.Subcommand)
	}
	return p, nil
}

// name is the command's key in the table.
func (c Command) name() string { return strings.TrimSuffix(c.Subcommand+" "+c.Verb, " ") }

func (p *parser) peek() string {
	if len(p.rest) == 0 {
		return ""
	}
	return p.rest[0]
}

func (p *parser) take() string {
	word := p.rest[0]
	p.rest, p.args = p.rest[1:], append(p.args, word)
	return word
}

func (p *parser) readVerb() (given bool, err error) {
	if !slices.Contains(subcommands(), p.Subcommand) {
		return false, fmt.Errorf("git %s is not accepted, nor is any alias: use one of %s", p.Subcommand, strings.Join(subcommands(), ", "))
	}
	for p.Subcommand == "remote" && (p.peek() == "-v" || p.peek() == "--verbose") {
		p.take()
		p.Options = append(p.Options, Option{Name: "verbose"})
	}
	if _, listed := specs()[p.Subcommand+" "+p.peek()]; listed {
		p.Verb = p.take()
		return true, nil
	}
	switch {
	case p.Subcommand == "worktree", p.Subcommand == "reflog" && p.peek() == "write":
		return false, unknownVerb(p.Subcommand)
	case p.Subcommand == "reflog":
		p.Verb = "show"
	case p.Subcommand == "stash":
		p.Verb = "push"
	}
	return false, nil
}

func subcommands() []string {
	var names []string
	for name := range specs() {
		subcommand, _, _ := strings.Cut(name, " ")
		names = append(names, subcommand)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func unknownVerb(subcommand string) error {
	var verbs []string
	for _, name := range slices.Sorted(maps.Keys(specs())) {
		if verb, found := strings.CutPrefix(name, subcommand+" "); found {
			verbs = append(verbs, verb)
		}
	}
	return fmt.Errorf("git %s is accepted only with one of these verbs, straight after it: %s", subcommand, strings.Join(verbs, ", "))
}

func (p *parser) readArguments() (err error) {
	for len(p.rest) > 0 && err == nil {
		switch word := p.take(); {
		case p.dashed:
			p.AfterDash = append(p.AfterDash, word)
		case p.Subcommand == "config" && len(p.Operands) > 0: // `config a.b --get` sets a.b to "--get"
			p.Operands = append(p.Operands, word)
		case word == "--":
			p.dashed = true
		case strings.HasPrefix(word, "--"):
			err = p.readLong(word)
		case len(word) > 1 && word[0] == '-':
			err = p.readBundle(word[1:])
		default:
			p.Operands = append(p.Operands, word)
		}
	}
	return err
}

func (p *parser) readLong(word string) error {
	spelling, value, attached := strings.Cut(word, "=")
	found, known := p.flags[spelling]
	switch {
	case !known:
		return p.unknownOption(spelling)
	case attached && found.arity == noValue:
		return fmt.Errorf("%s takes no value", spelling)
	case attached:
		p.record(found, value)
		return nil
	}
	return p.readValue(found, "=")
}

// readBundle reads short options. The first that takes a value takes the rest of the word.
func (p *parser) readBundle(letters string) error {
	_, numbers := p.flags[numberFlag]
	for i, letter := range letters {
		if numbers && '0' <= letter && letter <= '9' {
			continue
		}
		spelling := "-" + string(letter)
		found, known := p.flags[spelling]
		switch {
		case !known || spelling == numberFlag:
			return p.unknownOption(spelling)
		case found.arity == noValue:
			p.record(found, "")
		case i+1 < len(letters):
			p.record(found, letters[i+1:])
			return nil
		default:
			return p.readValue(found, "")
		}
	}
	return nil
}

// readValue records an option that has nothing attached. joint is what would attach a value.
func (p *parser) readValue(found flag, joint string) error {
	if found.arity == nextValue && len(p.rest) == 0 {
		return fmt.Errorf("%s needs a value", dashed(found.name))
	}
	if found.arity == noValue || found.arity == attachedValue || len(p.rest) == 0 {
		p.record(found, "")
		return nil
	}
	value := p.take()
	p.record(found, value)
	// These commands read their words in several passes, and an early one can take a value for an
	// option: in `log --grep -q --grep --output=f` git would write f. An attached value stays one.
	if last := len(p.args) - 1; p.spec.shared != nil && strings.HasPrefix(value, "-") {
		p.args = append(p.args[:last-1], p.args[last-1]+joint+value)
	}
	return nil
}

func (p *parser) record(found flag, value string) {
	p.written = append(p.written, given{found, value})
	if found.arity != nextValueIfAny { // --merged and --no-merged are two filters
		p.Options = slices.DeleteFunc(p.Options, func(o Option) bool { return o.Name == opposite(found.name) })
	}
	p.Options = append(p.Options, Option{found.name, value})
}

var errConfigWrite = errors.New("git config may only read: use --get KEY, --get-all KEY, --get-regexp PATTERN or --list")

func (p *parser) unknownOption(spelling string) error {
	if p.Subcommand == "config" {
		return errConfigWrite
	}
	var long, longer []string
	for _, name := range slices.Sorted(maps.Keys(p.flags)) {
		if len(name) > 2 && len(spelling) > 2 {
			long = append(long, name)
			if strings.HasPrefix(name, spelling) {
				longer = append(longer, name)
			}
		}
	}
	unknown := fmt.Sprintf("git %s has no option %s", p.name(), spelling)
	if len(longer) > 0 {
		return fmt.Errorf("%s, and abbreviations are not accepted: write %s in full", unknown, strings.Join(longer, " or "))
	}
	if meant := core.Suggest(spelling, long); meant != "" {
		return fmt.Errorf("%s: did you mean %s?", unknown, meant)
	}
	return fmt.Errorf("%s: leave it out, or put -- before a path that starts with a dash", unknown)
}
