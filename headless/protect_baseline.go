package headless

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"dshkit/core"
)

const maxBaseline = 256 << 20

// A baseline is what a run hands on while protected files may be changed. Without
// it, the run that continues this one would take the changed files for the originals.
type baseline struct {
	Globs  []string     `json:"globs"`
	Before fingerprints `json:"before"`
	After  fingerprints `json:"after"`
	Ended  bool         `json:"ended"` // false after a kill, when After is not known
}

func (b baseline) names() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(b.Before)), maps.Keys(b.After))
}

// originals gives what the files in now, and those named, must be put back to. A file that
// is no longer as the earlier run left it was changed by the user, whose version then counts.
func (b baseline) originals(now fingerprints, names []string) fingerprints {
	originals := maps.Clone(now)
	for _, name := range slices.AppendSeq(slices.Clip(names), maps.Keys(now)) {
		if !anyProtects(b.Globs, name) || b.Ended && b.After[name] != now[name] {
			continue
		}
		if originals[name] = b.Before[name]; originals[name] == "" {
			delete(originals, name)
		}
	}
	return originals
}

// loadBaseline reads the first of paths that exists. With none, the baseline is zero and covers nothing.
func loadBaseline(paths []string) (b baseline, _ error) {
	for _, path := range paths {
		data, err := core.ReadFoundAt(path, maxBaseline)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			err = json.Unmarshal(data, &b, core.LenientJSON())
		}
		if err != nil {
			return baseline{}, core.Errorf(core.IO, "cannot read %s: %w", path, err).WithHint("check the protected files, then remove it")
		}
		break
	}
	return b, nil
}

func (b baseline) save(paths []string) error {
	for _, path := range paths {
		data, err := json.Marshal(b, core.LenientJSON())
		if err == nil {
			err = core.WriteFile(path, core.PrivateFile, data)
		}
		if err != nil {
			return fmt.Errorf("keep the fingerprints of the protected files: %w", err)
		}
	}
	return nil
}
