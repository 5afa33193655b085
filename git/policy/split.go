package policy

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// split cuts a line into words as a POSIX shell does, but expands nothing.
// It refuses what a shell would read as more than words.
func split(line string) ([]string, error) {
	if strings.ContainsAny(line, "\r\n\x00") {
		return nil, errors.New("the command holds a line break or NUL: keep it on one line, with one -m for each paragraph of a message")
	}
	var (
		words  []string
		word   strings.Builder
		inWord bool
		quote  byte // the one that is open
	)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			word.WriteByte(c)
		case c == '\\' && i+1 == len(line):
			return nil, errors.New("the command ends in a backslash: keep it on one line")
		case c == '\\' && (quote == 0 || strings.IndexByte("$`\"\\", line[i+1]) >= 0):
			i++
			word.WriteByte(line[i])
		case c == '$' || c == '`':
			return nil, fmt.Errorf("a shell would expand %c: write the value out, or put the text in single quotes", c)
		case quote == '"':
			word.WriteByte(c)
		case c == '\'' || c == '"':
			quote = c
		case strings.IndexByte(";&|<>", c) >= 0:
			return nil, fmt.Errorf("%c is a shell operator: give each git command as a step of its own, or put the text in single quotes", c)
		case c == ' ' || c == '\t':
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		default:
			word.WriteByte(c)
		}
		inWord = true
	}
	if quote != 0 {
		return nil, fmt.Errorf("a %c quote is never closed", quote)
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

// Quote returns a line that a POSIX shell and Check both read as exactly these words.
// It adds no "git".
func Quote(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !isPlain(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// isPlain reports whether a word needs no quotes. Shells expand a tilde at the start
// or in what looks like an assignment, and zsh a leading equals sign.
func isPlain(word string) bool {
	if word == "" || word[0] == '=' || word[0] == '~' || strings.Contains(word, "~") && strings.Contains(word, "=") {
		return false
	}
	return !strings.ContainsFunc(word, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("%+,-./:=@_~", r)
	})
}

// Line is the command as it will run, with "git", ready for a shell. It is empty if rejected.
func (v Verdict) Line() string {
	if v.Risk == Reject {
		return ""
	}
	return "git " + Quote(v.Args)
}
