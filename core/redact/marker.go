package redact

import (
	"iter"
	"strings"
)

const (
	markerOpening   = "[REDACTED:"
	markerNameChars = lower + upper + digits + "_.-"
)

func markerName(variable string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(markerNameChars, r) {
			return r
		}
		return '_'
	}, variable)
}

// findMarker returns the span of the first marker in text.
func findMarker(text string) (start, end int, found bool) {
	for rest := text; ; {
		before, name, opened := strings.Cut(rest, markerOpening)
		if !opened {
			return 0, 0, false
		}
		if after := strings.TrimLeft(name, markerNameChars); strings.HasPrefix(after, "]") {
			return len(text) - len(rest) + len(before), len(text) - len(after) + 1, true
		}
		rest = name
	}
}

// betweenMarkers yields the text before, between and after markers, with its offset.
func betweenMarkers(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at := 0; ; {
			start, end, found := findMarker(text[at:])
			if !found {
				yield(at, text[at:])
				return
			}
			if !yield(at, text[at:at+start]) {
				return
			}
			at += end
		}
	}
}

// HasMarker reports whether a secret was taken out of text.
func HasMarker(text string) bool {
	_, _, found := findMarker(text)
	return found
}

// Matches reports whether live equals recorded, in which each marker stands for
// any one secret: a marker, a known shape, or six or more bytes with no space or quote.
func Matches(recorded, live string) bool {
	if recorded == live {
		return true
	}
	return HasMarker(recorded) && (fills(recorded, live) || fills(recorded, New(nil).Text(live)))
}

// fills follows every offset of live that the pieces of recorded can reach.
func fills(recorded, live string) bool {
	var reached []int
	for offset, piece := range betweenMarkers(recorded) {
		if offset > 0 {
			reached = afterSecret(live, reached, piece)
		} else if strings.HasPrefix(live, piece) {
			reached = []int{len(piece)}
		}
	}
	return len(reached) > 0 && reached[len(reached)-1] == len(live)
}

// afterSecret returns, in order, where a secret and then piece can end, given where they can start.
func afterSecret(live string, starts []int, piece string) []int {
	var ends []int
	at := 0
	for _, start := range starts {
		for at = max(at, start); at < len(live) && !strings.ContainsRune(" \t\r\n\"'", rune(live[at])); at++ {
			if end := at + 1; end-start >= shortestPassword && strings.HasPrefix(live[end:], piece) {
				ends = append(ends, end+len(piece))
			}
		}
	}
	return ends
}
