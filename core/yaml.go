package core

import (
	"errors"
	"io"
	"sort"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// YAMLFault takes apart an error that came of decoding text. The line counts from 1.
func YAMLFault(text string, err error) (line int, cause string) {
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		return cutLine(mismatch.Errors[0])
	}
	_, cause = cutLine(strings.TrimPrefix(err.Error(), "yaml: "))
	// The parser names no line for some faults, and for others the one above their block.
	// So this looks for the shortest beginning of the text that has the same fault.
	ends, fault := []int{0}, syntaxFault(text)
	for line := range strings.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	return max(1, sort.Search(len(ends), func(lines int) bool { return syntaxFault(text[:ends[lines]]) == fault })), cause
}

func cutLine(message string) (line int, cause string) {
	place, cause, _ := strings.Cut(message, ": ")
	if line, err := strconv.Atoi(strings.TrimPrefix(place, "line ")); err == nil {
		return line, cause
	}
	return 1, message
}

func syntaxFault(text string) string {
	// The parser takes the first line for "unknown", and then names another.
	for decoder := yaml.NewDecoder(strings.NewReader("\n" + text)); ; {
		if err := decoder.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return ""
		} else if err != nil {
			return err.Error()
		}
	}
}
