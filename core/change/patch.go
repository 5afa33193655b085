package change

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var hunkHeader = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@$`)
})

// Patch is the inverse of Diff and Unified. It allows no fuzz: a diff that is
// malformed, or that does not fit before exactly, is an error.
func Patch(before []byte, unified []string) ([]byte, error) {
	p := patcher{old: splitLines(before), diff: unified}
	for p.next < len(unified) {
		if err := p.hunk(); err != nil {
			return nil, fmt.Errorf("line %d of the diff: %w", p.next, err)
		}
	}
	p.updated = append(p.updated, p.old[p.used:]...)
	after := make([]byte, 0, len(before))
	for i, line := range p.updated {
		if i < len(p.updated)-1 && !strings.HasSuffix(line, "\n") {
			return nil, errors.New("the diff goes on after the end of the file")
		}
		after = append(after, line...)
	}
	return after, nil
}

type patcher struct {
	old, updated []string
	used         int // how many old lines are dealt with
	diff         []string
	next         int // how many lines of the diff are read
}

func (p *patcher) hunk() error {
	numbers := hunkHeader().FindStringSubmatch(p.diff[p.next])
	if p.next++; numbers == nil {
		return errors.New("expected a hunk header")
	}
	oldFrom, oldTo := parseRange(numbers[1], numbers[2])
	newFrom, newTo := parseRange(numbers[3], numbers[4])
	if oldFrom < p.used || oldTo > len(p.old) || newFrom != len(p.updated)+oldFrom-p.used {
		return errors.New("the hunk's line numbers do not fit the file")
	}
	p.updated, p.used = append(p.updated, p.old[p.used:oldFrom]...), oldFrom
	for p.next < len(p.diff) && !strings.HasPrefix(p.diff[p.next], "@") {
		if err := p.line(); err != nil {
			return err
		}
	}
	if p.used != oldTo || len(p.updated) != newTo {
		return errors.New("the hunk's length differs from its header")
	}
	return nil
}

func (p *patcher) line() error {
	line := p.diff[p.next]
	if p.next++; strings.IndexAny(line, " -+") != 0 || strings.Contains(line, "\n") {
		return errors.New("expected one line that starts with a space, - or +")
	}
	text := line[1:] + "\n"
	if p.next < len(p.diff) && p.diff[p.next] == noNewline {
		text = line[1:]
		p.next++
	}
	if line[0] != '+' {
		if p.used == len(p.old) || p.old[p.used] != text {
			return fmt.Errorf("line %d of the file differs", p.used+1)
		}
		p.used++
	}
	if line[0] != '-' {
		p.updated = append(p.updated, text)
	}
	return nil
}

// parseRange turns a header's numbers, which are known to be digits, into a range of indexes.
func parseRange(start, count string) (from, to int) {
	from, _ = strconv.Atoi(start)
	n := 1
	if count != "" {
		n, _ = strconv.Atoi(count)
	}
	from -= min(n, 1)
	return from, from + n
}
