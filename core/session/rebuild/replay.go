package rebuild

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/change"
)

// content is a file's text with LF line ends. Reads and hunks give its lines, but not its bytes.
type content struct {
	text  string
	exact bool // bytes gives the file
	crlf  bool
}

func contentOf(raw string) *content {
	c := &content{text: toLF(strings.TrimPrefix(raw, "\ufeff")), crlf: strings.Contains(raw, "\r\n")}
	c.exact = string(c.bytes()) == raw
	return c
}

func (c *content) bytes() []byte {
	if c.crlf {
		return []byte(strings.ReplaceAll(c.text, "\n", "\r\n"))
	}
	return []byte(c.text)
}

func (c *content) with(text string) *content { return &content{text, c.exact, c.crlf} }

func (c *content) sameLines(other *content) bool {
	return c != nil && other != nil && terminated(c.text) == terminated(other.text)
}

// replayLog finds the text before and after each op, where the log proves it.
func replayLog(ops []*op) {
	known := map[string]*content{}
	fresh := map[string]bool{} // nothing unseen has happened since the file was known
	for _, o := range ops {
		base := known[o.from]
		if !fresh[o.from] && o.logged == nil {
			base = nil // no hunks could show that it is out of date
		}
		switch o.kind {
		case opUnseen:
			fresh = map[string]bool{}
			continue
		case opGlimpse:
			o.after = base
		case opRead:
			if o.after = base; !base.sameLines(&content{text: o.text}) {
				o.after = &content{text: o.text}
			}
		case opCreate:
			o.before, o.after = contentOf(""), contentOf(o.text)
		case opOverwrite, opDelete:
			o.before, o.after = o.replaced(base), contentOf(o.text)
		default:
			if o.after = o.replay(base); o.after != nil {
				o.before = base
			}
		}
		delete(known, o.from)
		known[o.path], fresh[o.path] = o.after, true
	}
}

// replaced is what stood where o wrote or deleted a whole file.
func (o *op) replaced(base *content) *content {
	after := contentOf(o.text).text
	if o.logged == nil || base != nil && explains(o.logged, base.text, after) {
		return base
	}
	if text, ok := patched(after, reversed(o.logged)); ok {
		return &content{text: terminated(text)}
	}
	return nil
}

// replay applies o's arguments to base. It gives nil unless the outcome is certain and agrees with the logged hunks.
func (o *op) replay(base *content) *content {
	if base == nil {
		return nil
	}
	text, ok := o.applyTo(base.text)
	if !base.exact {
		// The file may lack its final newline.
		other, fits := o.applyTo(strings.TrimSuffix(base.text, "\n"))
		switch {
		case fits && o.logged != nil && !explains(o.logged, base.text, text):
			text, ok = other, true
		case fits && o.logged == nil && terminated(other) != terminated(text):
			return nil
		}
		text = terminated(text)
	}
	if !ok || o.logged != nil && !explains(o.logged, base.text, text) {
		return nil
	}
	after := base.with(toLF(text))
	usualEnds := !base.crlf && after.text == text
	if o.raw && !usualEnds || o.kind == opPatch && (!usualEnds || base.text != terminated(base.text)) {
		after.exact = false // what the tool makes of such line ends is not logged
	}
	return after
}

func (o *op) applyTo(text string) (string, bool) {
	switch o.kind {
	case opReplace:
		matches := strings.Count(text, o.old)
		if o.old == "" || matches == 0 || matches > 1 && !o.all || matches*len(o.text) > change.MaxFileSize {
			return "", false
		}
		return strings.ReplaceAll(text, o.old, o.text), true
	case opInsert:
		lines := strings.Split(text, "\n")
		if o.line < 0 || o.line > len(lines) {
			return "", false
		}
		return strings.Join(slices.Insert(lines, o.line, o.text), "\n"), true
	default:
		return patched(text, o.hunks())
	}
}

// hunks are the logged ones, or failing those what the arguments say.
func (o *op) hunks() []hunk {
	switch {
	case o.logged != nil:
		return o.logged
	case o.kind == opCreate:
		return []hunk{{updated: splitLines(toLF(o.text))}}
	case o.kind == opInsert:
		return []hunk{{updated: strings.Split(toLF(o.text), "\n")}}
	case o.kind == opReplace:
		return []hunk{{old: splitLines(toLF(o.old)), updated: splitLines(toLF(o.text))}}
	case o.before != nil && o.after != nil && o.kind != opPatch:
		return []hunk{{old: splitLines(o.before.text), updated: splitLines(o.after.text)}}
	default:
		return o.chunks
	}
}

// replayOntoDisk is for files that are back as they were before the session.
func replayOntoDisk(ops []*op, root string) {
	earlier := map[string]*content{}
	for _, o := range ops {
		if o.kind < opCreate {
			continue
		}
		base, seen := earlier[o.from]
		earlier[o.from], earlier[o.path] = nil, nil
		if o.before != nil || !o.checkable() {
			continue
		}
		if !seen {
			base = onDisk(root, o.from)
		}
		if after := o.replay(base); after != nil {
			o.before, o.after, o.fromDisk, earlier[o.path] = base, after, true, after
		}
	}
}

// checkable reports whether o is an edit with hunks to hold a file against.
func (o *op) checkable() bool { return o.logged != nil && (o.kind == opReplace || o.kind == opPatch) }

// rewindDisk works back from the files as they are now, for as long as each edit checks out against them.
func rewindDisk(ops []*op, root string) {
	later := map[string]*content{}
	for _, o := range slices.Backward(ops) {
		if o.kind < opCreate {
			continue
		}
		after, seen := later[o.path]
		if !seen {
			after = onDisk(root, o.path)
		}
		later[o.path] = nil
		later[o.from] = o.rewind(after)
	}
}

// rewind returns the text that o turned into after, if there is one for certain. It fills in what the log left open.
func (o *op) rewind(after *content) *content {
	if after == nil || !o.checkable() {
		return nil
	}
	text, ok := patched(after.text, reversed(o.logged))
	before := after.with(text)
	replayed := o.replay(before)
	if !ok || replayed == nil || !replayed.sameLines(after) {
		return nil
	}
	switch {
	case o.before == nil:
		o.before, o.after, o.fromDisk = before, replayed, true
	case !o.before.exact && o.before.sameLines(before):
		o.before, o.after = before, replayed
	}
	return before
}

func onDisk(root, file string) *content {
	if !filepath.IsAbs(root) {
		return nil
	}
	version, err := change.Read(root, file)
	if err != nil || version == nil || version.Mode&fs.ModeSymlink != 0 {
		return nil
	}
	return contentOf(string(version.Data))
}
