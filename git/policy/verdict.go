// Package policy says how risky a git command is. Check judges the text alone;
// Raise adds what a repository's state makes of it.
package policy

import (
	"fmt"
	"slices"
)

// Risk is the class of a command. Risks are ordered: the worse of two is their max.
type Risk int

// The classes, from the mildest.
const (
	Safe   Risk = iota // changes nothing and contacts nothing
	Normal             // changes something or contacts a remote, and loses nothing
	High               // can lose work, rewrite history, delete a ref or skip a check
	Reject             // never runs
)

var riskNames = [...]string{"safe", "normal", "high", "reject"}

func (r Risk) String() string { return riskNames[r] }

// MarshalText writes the name of the class.
func (r Risk) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads the name of a class.
func (r *Risk) UnmarshalText(text []byte) error {
	index := slices.Index(riskNames[:], string(text))
	if index < 0 {
		return fmt.Errorf("%q is not a risk", text)
	}
	*r = Risk(index)
	return nil
}

// A Verdict is the class of a command, and why. A rejected one holds nothing else.
type Verdict struct {
	Risk    Risk     `json:"risk"`
	Reasons []string `json:"reasons"` // at least one; none holds a secret

	// Args is what to run: the subcommand and its words, without "git" or a global option.
	// It may hold more than was written, such as the "--" that makes `checkout NAME` a switch.
	Args    []string `json:"-"`
	Command `json:"-"`
}

// A Command is a command line as git reads it.
type Command struct {
	Subcommand string
	Verb       string   // of reflog, remote, stash and worktree, with the default filled in
	Options    []Option // in order, without those that a later one cancels
	Operands   []string // before "--"
	AfterDash  []string // after "--"
	Remote     bool     // it contacts a remote
}

// An Option is one option in force.
type Option struct {
	Name  string // without dashes, in its long spelling if it has one: "force" for -f, "D" for -D
	Value string
}

// String spells the option as one word.
func (o Option) String() string {
	if o.Value == "" || len(o.Name) == 1 {
		return dashed(o.Name) + o.Value
	}
	return dashed(o.Name) + "=" + o.Value
}

// Has reports whether one of the named options is in force.
func (c Command) Has(names ...string) bool {
	return slices.ContainsFunc(c.Options, func(o Option) bool { return slices.Contains(names, o.Name) })
}

// Value is the last value given to an option.
func (c Command) Value(name string) (value string, given bool) {
	for _, option := range slices.Backward(c.Options) {
		if option.Name == name {
			return option.Value, true
		}
	}
	return "", false
}

// AllOperands lists the operands on both sides of "--".
func (c Command) AllOperands() []string { return slices.Concat(c.Operands, c.AfterDash) }
