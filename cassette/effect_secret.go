package cassette

import (
	"context"
	"path"
	"slices"
	"strings"

	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/core/redact"
)

// Where there is one secret there may be others that are not recognised. So a version of a file is stored, redacted,
// only if git has committed all its secrets: then it is no more private than the code beside it. That version is
// never written to a workspace. It lets a test set its private copy back, with the secrets that the file has today.

func (e *effectEncoder) extentFor(edit change.Edit, reason change.Omission) extent {
	switch {
	case reason != heldSecret || !canStoreRedacted(edit, e.redactor):
		return nameOnly
	case e.foundPrivate(edit) || gainsSecret(edit.Before, edit.After, e.redactor): // as by a copy from a private file
		return startOnly
	}
	return allVersions
}

// foundPrivate reports whether the file held a secret before the edit that git has not committed.
func (e *effectEncoder) foundPrivate(edit change.Edit) bool {
	return gainsSecret(nil, edit.Before, e.redactor) && gainsSecret(e.committed(edit.Path), edit.Before, e.redactor)
}

// committedIn returns a reader of the workspace's files as HEAD has them. It gives nil where git cannot tell.
func committedIn(task agent.Task) func(path string) *change.Version {
	read := map[string]*change.Version{}
	return func(path string) *change.Version {
		if _, known := read[path]; !known {
			read[path] = nil
			// Not the run's context: a run that a signal has ended is recorded too.
			if data, err := gitexec.At(task.Root, task.Grant.Vars).Read(context.Background(), "cat-file", "blob", "HEAD:./"+path); err == nil {
				read[path] = &change.Version{Data: data}
			}
		}
		return read[path]
	}
}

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

// gainsSecret reports whether after has a line with a secret that before lacks.
func gainsSecret(before, after *change.Version, redactor *redact.Redactor) bool {
	had := map[string]bool{}
	for _, line := range linesOf(before) {
		had[strings.TrimSpace(line)] = true
	}
	redacted := linesOf(mapText(after, redactor.Lines))
	for i, line := range linesOf(after) {
		if line != redacted[i] && !had[strings.TrimSpace(line)] {
			return true
		}
	}
	return false
}

func isDotenv(file string) bool {
	name := strings.ToLower(path.Base(file))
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
