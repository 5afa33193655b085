package policy

// Check classifies one command line from its text alone.
func Check(line string) Verdict {
	words, err := split(line)
	if err != nil || len(words) < 2 {
		return Verdict{Risk: Reject, Reasons: []string{"not one git command"}}
	}
	return Verdict{Risk: High, Reasons: []string{"not classified"}, Args: words[1:], Command: Command{Subcommand: words[1]}}
}
