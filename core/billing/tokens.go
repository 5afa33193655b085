package billing

import (
	"fmt"
	"strconv"

	"dshkit/core/llm"
)

// Tokens gives "950", "12.5k" or "1.2M".
func Tokens(count int64) string {
	value, unit := float64(count), ""
	for _, next := range []string{"k", "M", "B", "T"} {
		if value >= 999.95 {
			value, unit = value/1000, next
		}
	}
	if unit == "" {
		return strconv.FormatInt(count, 10)
	}
	return strconv.FormatFloat(value, 'f', 1, 64) + unit
}

// PromptTokens counts what was sent, cached or not.
func PromptTokens(used llm.Usage) int64 { return used.Total() - used.OutputTokens }

// CacheHitRate is the share of the prompts' tokens that came from the cache, or nil if there were none.
func CacheHitRate(used llm.Usage) *float64 {
	if PromptTokens(used) == 0 {
		return nil
	}
	return new(float64(used.CacheReadTokens) / float64(PromptTokens(used)))
}

// TokenCells are the tokens in, the cache hit rate and the tokens out, as a table shows them.
func TokenCells(used llm.Usage) (in, cached, out string) {
	cached = "-"
	if rate := CacheHitRate(used); rate != nil {
		cached = fmt.Sprintf("%d%%", int(*rate*100))
	}
	return Tokens(PromptTokens(used)), cached, Tokens(used.OutputTokens)
}

// DescribeTokens gives "12.5k in (89% cached), 950 out".
func DescribeTokens(used llm.Usage) string {
	in, cached, out := TokenCells(used)
	if CacheHitRate(used) == nil {
		return in + " in, " + out + " out"
	}
	return in + " in (" + cached + " cached), " + out + " out"
}
