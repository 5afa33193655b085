package cassette

import (
	"path"
	"slices"
	"strings"

	"dshkit/core/change"
	"dshkit/core/redact"
)

// A text file that was there before a run and held a secret is stored redacted. That is never
// written to a workspace. It lets a test set its private copy back, with the secrets that the file has today.

// canStoreRedacted is false for a .env file, any of whose values may be a secret that is not recognised.
func canStoreRedacted(edit change.Edit, redactor *redact.Redactor) bool {
	for _, version := range []*change.Version{edit.Before, edit.After} {
		if version != nil && (!isText(version) || isLink(version)) {
			return false
		}
	}
	// The writer must find nothing more to take out, or the diff would no longer apply.
	redacted := mapEdit(edit, redactor.Lines)
	rest := edit.Path + "\n" + diffOf(redacted.Before, redacted.After)
	return !isDotenv(edit.Path) && redactor.Text(rest) == rest
}

// gainsSecret reports whether the edit brings in a line with a secret. What comes with
// that may have been copied from a private file, so only the file's first version is stored.
func gainsSecret(edit change.Edit, redactor *redact.Redactor) bool {
	if !isText(edit.After) {
		return false
	}
	before := map[string]bool{}
	for _, line := range linesOf(edit.Before) {
		before[strings.TrimSpace(line)] = true
	}
	redacted := linesOf(mapText(edit.After, redactor.Lines))
	for i, line := range linesOf(edit.After) {
		if line != redacted[i] && !before[strings.TrimSpace(line)] {
			return true
		}
	}
	return false
}

func isDotenv(file string) bool {
	name := path.Base(file)
	return name == ".env" || strings.HasPrefix(name, ".env.")
}

// withSecrets returns the versions of a redacted edit with each line that has a marker
// replaced by the line of today's file that it stands for, if there is one.
func withSecrets(edit change.Edit, today *change.Version, redactor *redact.Redactor) change.Edit {
	if !isText(today) {
		return edit
	}
	stored := map[string]bool{}
	for _, version := range []*change.Version{edit.Before, edit.After} {
		for _, line := range linesOf(version) {
			stored[line] = true
		}
	}
	var sources []secretLine
	redacted := linesOf(mapText(today, redactor.Lines))
	for i, line := range linesOf(today) {
		if !stored[line] {
			sources = append(sources, secretLine{line, redacted[i]})
		}
	}
	return mapEdit(edit, func(text string) string { return fillMarkers(text, slices.Clone(sources)) })
}

// secretLine is a line of today's file that the cassette does not have as it stands.
type secretLine struct{ text, redacted string }

// maxSecretLines bounds how many lines of a file are looked for, since each look reads all the sources.
const maxSecretLines = 1000

// fillMarkers uses each source once, in order, as the lines of a private key need.
func fillMarkers(text string, sources []secretLine) string {
	lines, looked := strings.Split(text, "\n"), 0
	for i, line := range lines {
		if looked == maxSecretLines || !redact.HasMarker(line) {
			continue
		}
		looked++
		at := slices.IndexFunc(sources, func(source secretLine) bool { return source.redacted == line })
		if at < 0 { // this machine does not know that secret
			at = slices.IndexFunc(sources, func(source secretLine) bool { return fitsMarkers(line, source.text) })
		}
		if at >= 0 {
			lines[i] = sources[at].text
			sources = slices.Delete(sources, at, at+1)
		}
	}
	return strings.Join(lines, "\n")
}

// fitsMarkers is redact.Matches, with a quick answer for most lines.
func fitsMarkers(line, text string) bool {
	start, _, _ := strings.Cut(line, "[")
	return strings.HasPrefix(text, start) && redact.Matches(line, text)
}

func linesOf(version *change.Version) []string {
	if version == nil {
		return nil
	}
	return strings.Split(string(version.Data), "\n")
}

// redacts reports whether some run stores the file redacted.
func (c *Cassette) redacts(file string) bool {
	return slices.ContainsFunc(c.Runs, func(run *Run) bool { return run.redacted[file] })
}

// quotesSecretOf reports whether a call that changed the file had a secret taken out of its
// arguments. Made live, such a call finds its text only if the file has the marker too.
func (c *Cassette) quotesSecretOf(file string) bool {
	for _, run := range c.Runs {
		for recorded := range run.results {
			if recorded.Path == file && redact.HasMarker(string(recorded.call.Arguments)) {
				return true
			}
		}
	}
	return false
}
