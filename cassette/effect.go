package cassette

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"dshkit/core/change"
	"dshkit/core/redact"
)

// Besides the reasons of package change, a cassette has its own for leaving content out.
const (
	heldSecret change.Omission = "secret"
	unportable change.Omission = "unportable" // binary with this machine's paths in it, or named in bytes that JSON cannot hold
)

// fileEffect is what one call did to one file.
type fileEffect struct {
	Path    string          `json:"path"`
	Status  change.Status   `json:"status"`
	Omitted change.Omission `json:"omitted,omitempty"`
	Before  *content        `json:"before,omitzero"` // unless the last effect on this path gave it
	After   *content        `json:"after,omitzero"`
	Start   *content        `json:"start,omitzero"` // what the run found in a file whose later versions are withheld
}

// content is a version of a file, given in one of three ways.
type content struct {
	Mode   string `json:"mode"` // octal permissions, or "link"
	Text   string `json:"text,omitempty"`
	Diff   string `json:"diff,omitempty"` // against the version before
	Base64 []byte `json:"base64,omitempty"`
}

const linkMode = "link"

// effectEncoder stores a run's edits, in the order of the file.
type effectEncoder struct {
	places    Places
	redactor  *redact.Redactor
	committed func(path string) *change.Version
	withheld  map[string]change.Omission
	kept      map[string]extent // of the withheld files
	latest    map[string]*change.Version
}

// extent is how much of a withheld file is stored, redacted. The greater withholds more.
type extent int

const (
	allVersions extent = iota
	startOnly
	nameOnly
)

// newEffectEncoder looks at all the edits first: a file is withheld from the whole run or not at all.
func newEffectEncoder(places Places, redactor *redact.Redactor, committed func(path string) *change.Version, edits []change.Edit) *effectEncoder {
	e := &effectEncoder{
		places: places, redactor: redactor, committed: committed,
		withheld: map[string]change.Omission{}, kept: map[string]extent{}, latest: map[string]*change.Version{},
	}
	for _, edit := range edits {
		if reason := e.reasonToWithhold(edit); reason != "" {
			e.withheld[edit.Path], e.kept[edit.Path] = reason, max(e.kept[edit.Path], e.extentFor(edit, reason))
		}
	}
	return e
}

func (e *effectEncoder) reasonToWithhold(edit change.Edit) change.Omission {
	if edit.Omitted != "" {
		return edit.Omitted
	}
	if !utf8.ValidString(edit.Path) {
		return unportable
	}
	texts := []string{edit.Path, diffOf(edit.Before, edit.After)}
	for _, version := range []*change.Version{edit.Before, edit.After} {
		if version == nil {
			continue
		}
		data := string(version.Data)
		if !isText(version) && e.places.hideInFile(data) != e.places.escaper.Replace(data) {
			return unportable
		}
		texts = append(texts, data)
	}
	for _, text := range texts {
		if e.redactor.Text(text) != text {
			return heldSecret
		}
	}
	return ""
}

func (e *effectEncoder) encode(edits []change.Edit) []fileEffect {
	var effects []fileEffect
	for _, edit := range edits {
		effects = append(effects, e.encodeOne(edit))
	}
	return effects
}

func (e *effectEncoder) encodeOne(edit change.Edit) fileEffect {
	effect := fileEffect{Path: edit.Path, Status: statusOf(edit), Omitted: e.withheld[edit.Path]}
	latest, seen := e.latest[edit.Path]
	if effect.Omitted != "" {
		// A new file is set back by removing it, and may be a copy of a private one.
		if e.kept[edit.Path] == nameOnly || !seen && (edit.Before == nil || e.foundPrivate(edit)) {
			e.kept[edit.Path], effect.Path = nameOnly, e.places.Hide(edit.Path)
			return effect
		}
		edit = mapEdit(edit, e.redactor.Lines)
	}
	edit = mapEdit(edit, e.places.hideInFile)
	if e.kept[edit.Path] == startOnly {
		effect.Start, e.kept[edit.Path] = contentOf(edit.Before, nil), nameOnly
		return effect
	}
	if edit.Before != nil && (!sameContent(latest, edit.Before) || latest.Mode != edit.Before.Mode) {
		effect.Before = contentOf(edit.Before, nil)
	}
	effect.After, e.latest[edit.Path] = contentOf(edit.After, edit.Before), edit.After
	return effect
}

func statusOf(edit change.Edit) change.Status {
	switch {
	case edit.Before == nil:
		return change.Added
	case edit.After == nil:
		return change.Deleted
	}
	return change.Modified
}

func contentOf(version, before *change.Version) *content {
	if version == nil {
		return nil
	}
	stored := &content{Mode: strconv.FormatUint(uint64(version.Mode.Perm()), 8)}
	if isLink(version) {
		stored.Mode = linkMode
	}
	if !isText(version) {
		stored.Base64 = version.Data
	} else if stored.Diff = diffOf(before, version); stored.Diff == "" {
		stored.Text = string(version.Data)
	}
	return stored
}

func diffOf(before, after *change.Version) string {
	if !isText(before) || !isText(after) {
		return ""
	}
	return strings.Join(change.Unified(change.Diff(before.Data, after.Data)), "\n")
}
