package cassette

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"dshkit/core"
	"dshkit/core/change"
)

// maxRestoredBytes bounds what the effects of a cassette unfold to.
const maxRestoredBytes = 1 << 30

// effectDecoder turns a run's effects back into edits, and refuses any that is unsafe to apply.
type effectDecoder struct {
	net      netEdits
	redacted map[string]bool // the files that are stored with markers for their secrets
	restored int
}

func (d *effectDecoder) decode(effects []fileEffect) ([]change.Edit, error) {
	var edits []change.Edit
	for _, effect := range effects {
		edit, err := d.decodeOne(effect)
		if err != nil {
			return nil, fmt.Errorf("it writes %q: %w", effect.Path, err)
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

func (d *effectDecoder) decodeOne(effect fileEffect) (edit change.Edit, err error) {
	edit = change.Edit{Path: effect.Path, Omitted: effect.Omitted}
	if effect.Omitted == heldSecret && (effect.Before != nil || d.redacted[effect.Path]) {
		edit.Omitted, d.redacted[effect.Path] = "", true
	}
	switch {
	case edit.Omitted == "":
		edit.Before, edit.After, err = d.versions(effect)
	case effect.Start != nil:
		edit.Before, err = d.version(*effect.Start, nil)
		err = errors.Join(err, change.CheckPath(effect.Path))
	case effect.Status != change.Added:
		edit.Before = &change.Version{} // something was there
	}
	return edit, err
}

// hasStart reports whether the version before a decoded edit is known, if only as "no file".
func hasStart(edit change.Edit) bool {
	return edit.Omitted == "" || edit.Omitted == heldSecret && edit.Before != nil && edit.Before.Mode != 0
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
