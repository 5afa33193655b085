package cassette

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/redact"
)

// maxRestoredBytes bounds what the effects of a cassette unfold to.
const maxRestoredBytes = 1 << 30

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
	places   Places
	redactor *redact.Redactor
	withheld map[string]change.Omission
	nameOnly map[string]bool // the withheld files that are not stored redacted either
	latest   map[string]*change.Version
}

// newEffectEncoder looks at all the edits first: a file is withheld from the whole run or not at all.
func newEffectEncoder(places Places, redactor *redact.Redactor, edits []change.Edit) *effectEncoder {
	e := &effectEncoder{
		places: places, redactor: redactor,
		withheld: map[string]change.Omission{}, nameOnly: map[string]bool{}, latest: map[string]*change.Version{},
	}
	for _, edit := range edits {
		if reason := e.reasonToWithhold(edit); reason != "" {
			e.withheld[edit.Path] = reason
			e.nameOnly[edit.Path] = e.nameOnly[edit.Path] || reason != heldSecret || !canStoreRedacted(edit, redactor)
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
		if e.nameOnly[edit.Path] || !seen && edit.Before == nil {
			e.nameOnly[edit.Path], effect.Path = true, e.places.Hide(edit.Path)
			return effect
		}
		edit = mapEdit(edit, e.redactor.Lines)
	}
	edit = mapEdit(edit, e.places.hideInFile)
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

// effectDecoder turns a run's effects back into edits, and refuses any that is unsafe to apply.
type effectDecoder struct {
	net      netEdits
	redacted map[string]bool // the files that are stored with markers for their secrets
	restored int
}

func (d *effectDecoder) decode(effects []fileEffect) ([]change.Edit, error) {
	var edits []change.Edit
	for _, effect := range effects {
		edit := change.Edit{Path: effect.Path, Omitted: effect.Omitted}
		if effect.Omitted == heldSecret && (effect.Before != nil || d.redacted[effect.Path]) {
			edit.Omitted, d.redacted[effect.Path] = "", true
		}
		if edit.Omitted == "" {
			var err error
			if edit.Before, edit.After, err = d.versions(effect); err != nil {
				return nil, fmt.Errorf("it writes %q: %w", effect.Path, err)
			}
		} else if effect.Status != change.Added {
			edit.Before = &change.Version{} // something was there
		}
		edits = append(edits, edit)
	}
	d.net.add(edits)
	for _, edit := range edits {
		for parent := path.Dir(edit.Path); edit.After != nil && parent != "."; parent = path.Dir(parent) {
			if isLink(d.net[parent].After) {
				return nil, fmt.Errorf("it writes %q through the link %q", edit.Path, parent)
			}
		}
	}
	return edits, nil
}

func (d *effectDecoder) versions(effect fileEffect) (before, after *change.Version, err error) {
	if err := change.CheckPath(effect.Path); err != nil {
		return nil, nil, err
	}
	if effect.Status != change.Added {
		before = d.net[effect.Path].After
	}
	if effect.Before != nil {
		if before, err = d.version(*effect.Before, nil); err != nil {
			return nil, nil, err
		}
	}
	if effect.After != nil {
		if after, err = d.version(*effect.After, before); err != nil {
			return nil, nil, err
		}
	}
	if (before == nil && after == nil) || statusOf(change.Edit{Before: before, After: after}) != effect.Status {
		return nil, nil, fmt.Errorf("the content given does not fit the status %q", effect.Status)
	}
	return before, after, nil
}

func (d *effectDecoder) version(stored content, before *change.Version) (*change.Version, error) {
	version := &change.Version{Mode: fs.ModeSymlink | fs.ModePerm, Data: append(stored.Base64, stored.Text...)}
	if stored.Mode != linkMode {
		permissions, err := strconv.ParseUint(stored.Mode, 8, 9)
		if err != nil {
			return nil, fmt.Errorf("%q is not a mode", stored.Mode)
		}
		version.Mode = fs.FileMode(permissions)
	}
	if stored.Diff != "" {
		if before == nil {
			return nil, errors.New("there is nothing to apply its diff to")
		}
		var err error
		if version.Data, err = change.Patch(before.Data, strings.Split(stored.Diff, "\n")); err != nil {
			return nil, err
		}
	}
	if d.restored += len(version.Data); d.restored > maxRestoredBytes {
		return nil, core.Errorf(core.TooLarge, "the cassette's files come to more than %d GiB", maxRestoredBytes>>30)
	}
	return version, nil
}
