package core

import (
	"strings"

	"github.com/xrash/smetrics"
)

// Suggest returns the candidate that word most likely stands for, or "".
func Suggest(word string, candidates []string) string {
	best, bestScore := "", 0.8
	for _, candidate := range candidates {
		if score := smetrics.JaroWinkler(strings.ToLower(word), strings.ToLower(candidate), 0.7, 4); score > bestScore {
			best, bestScore = candidate, score
		}
	}
	return best
}

// IsSlip reports whether word is at most two wrong, missing or extra letters away from meant.
func IsSlip(word, meant string) bool { return smetrics.WagnerFischer(word, meant, 1, 1, 1) <= 2 }
