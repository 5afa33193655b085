package permit

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/match"
	"mvdan.cc/sh/v3/syntax"
)

const (
	computed = "\x00" // stands for a part of a word that is known only when the command runs
	maxDepth = 8      // of commands that run commands
)

// inspector finds the commands of a script that a pattern denies. Its methods return a refusal, or "".
type inspector struct {
	patterns []string
	depth    int
}

func (in *inspector) script(text string) (refusal string) {
	if strings.Contains(text, computed) {
		return unchecked("it runs a script that is computed")
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return unchecked("it does not parse: " + err.Error())
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && refusal == "" && len(call.Args) > 0 {
			words := make([]string, len(call.Args))
			for i, word := range call.Args {
				words[i] = spell(word.Parts, false)
			}
			refusal = in.command(words)
		}
		return refusal == ""
	})
	return refusal
}

// spell gives a word as its program receives it.
func spell(parts []syntax.WordPart, quoted bool) string {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word.WriteString(unescape(part.Value, quoted))
		case *syntax.DblQuoted:
			word.WriteString(spell(part.Parts, true))
		case *syntax.SglQuoted:
			if part.Dollar && strings.Contains(part.Value, `\`) {
				word.WriteString(computed)
			} else {
				word.WriteString(part.Value)
			}
		default:
			word.WriteString(computed)
		}
	}
	return word.String()
}

func unescape(text string, quoted bool) string {
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.ContainsAny(text[i+1:i+2], "$`\"\\")) {
			i++
		}
		plain.WriteByte(text[i])
	}
	return plain.String()
}

func (in *inspector) command(words []string) string {
	if strings.ContainsAny(words[0], computed+"*?") || len(words[0]) > len("{}") && strings.ContainsAny(words[0], "[{") {
		return unchecked("the name of a program is computed")
	}
	program, args := path.Base(words[0]), words[1:]
	for _, pattern := range in.patterns {
		if refusal := denial(pattern, program, args); refusal != "" {
			return refusal
		}
	}
	if in.depth == maxDepth {
		return unchecked("it is nested too deeply")
	}
	in.depth++
	defer func() { in.depth-- }()
	return in.launchedBy(program, args)
}

// denial also tries a command without its leading options, so that `git -C dir push` is a `git push`.
func denial(pattern, program string, args []string) string {
	name, rest, _ := strings.Cut(pattern, " ")
	pattern = strings.TrimSpace(path.Base(name) + " " + rest)
	fixed, _, _ := strings.Cut(pattern, "*")
	for _, start := range append(operands(args), 0) {
		line := strings.Join(append([]string{program}, args[start:]...), " ")
		if match.Match(line, pattern) {
			return fmt.Sprintf("the command is denied by the rule bash(%s)", pattern)
		}
		known, _, open := strings.Cut(line, computed)
		if open && strings.HasPrefix(fixed, known) && (start == 0 || !isOption(args[start-1])) {
			return unchecked(fmt.Sprintf("a computed argument could make it match bash(%s)", pattern))
		}
	}
	return ""
}

// operands lists where the first operand may be, when it is not known which options take a value.
func operands(args []string) (starts []int) {
	for i, arg := range args {
		name, _, assigns := strings.Cut(arg, "=")
		if isOption(arg) || assigns && syntax.ValidName(name) || arg != "" && '0' <= arg[0] && arg[0] <= '9' {
			continue
		}
		if starts = append(starts, i); i == 0 || !isOption(args[i-1]) {
			break
		}
	}
	return starts
}

func isOption(arg string) bool { return strings.HasPrefix(arg, "-") }

// launchedBy inspects what the programs that run other commands are told to run.
func (in *inspector) launchedBy(program string, args []string) (refusal string) {
	switch program {
	case "sh", "bash", "dash", "zsh", "ksh", "ash":
		return in.shell(args)
	case "eval":
		return in.script(strings.Join(args, " "))
	case "trap":
		if starts := operands(args); len(starts) > 0 {
			return in.script(args[starts[0]])
		}
	case "find":
		for i, arg := range args {
			if slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, arg) && i+1 < len(args) {
				refusal = cmp.Or(refusal, in.command(args[i+1:]))
			}
		}
	case "env", "command", "builtin", "exec", "sudo", "doas", "nohup", "nice", "ionice", "time", "timeout", "xargs", "stdbuf", "setsid", "watch", "busybox":
		if program != "command" || len(args) == 0 || !strings.EqualFold(args[0], "-v") {
			return in.wrapped(args)
		}
	}
	return refusal
}

func (in *inspector) wrapped(args []string) (refusal string) {
	for _, start := range operands(args) {
		if strings.Contains(args[start], " ") { // as for env -S
			refusal = in.script(args[start])
		}
		if refusal = cmp.Or(refusal, in.command(args[start:])); refusal != "" {
			break
		}
	}
	return refusal
}

func (in *inspector) shell(args []string) (refusal string) {
	option := func(letter string) int {
		return slices.IndexFunc(args, func(arg string) bool {
			return isOption(arg) && !strings.HasPrefix(arg, "--") && strings.Contains(arg, letter)
		})
	}
	at := option("c")
	if at < 0 {
		if len(operands(args)) == 0 && !slices.Contains(args, "--version") || option("s") == 0 {
			return unchecked("a shell reads its script from stdin")
		}
		return ""
	}
	for i := at + 1; i < len(args) && refusal == ""; i++ {
		if isOption(args[i]) {
			continue
		}
		if refusal = in.script(args[i]); !isOption(args[i-1]) || !strings.HasSuffix(args[i-1], "o") { // -o takes a value
			break
		}
	}
	return refusal
}
