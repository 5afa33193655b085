package rewind

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
)

func (pl *plan) restoreIndex(ctx context.Context) error {
	if len(pl.paths) == 0 {
		return nil
	}
	return pl.writeEntries(ctx, pl.paths, pl.indexNow, pl.indexBefore)
}

// restoreRefs deletes first and apart, since one transaction cannot replace a/b with a.
func (pl *plan) restoreRefs(ctx context.Context, id string) error {
	git, reason := on(pl.repo), "dshkit: undo "+id
	var deletions, updates, last []string
	for _, name := range pl.refs {
		want, expected := pl.record.Before.Refs[name], pl.now.Refs[name]
		if strings.HasPrefix(expected, symbolic) {
			expected = ""
		}
		switch {
		case want == "":
			deletions = append(deletions, strings.TrimSpace("delete "+name+" "+expected))
		case name == head, strings.HasPrefix(want, symbolic):
			last = append(last, name)
		default:
			updates = append(updates, strings.TrimSpace("update "+name+" "+want+" "+expected))
		}
	}
	for _, commands := range [][]string{deletions, updates} {
		if len(commands) > 0 {
			if _, err := git.feed(ctx, terminated(commands, "\n"), "update-ref", "--no-deref", "-m", reason, "--stdin"); err != nil {
				return err
			}
		}
	}
	for _, name := range last {
		args := []string{"update-ref", "--no-deref"}
		want, namesRef := strings.CutPrefix(pl.record.Before.Refs[name], symbolic)
		if namesRef {
			args = []string{"symbolic-ref"}
		}
		if _, err := git.run(ctx, append(args, "-m", reason, name, want)...); err != nil {
			return err
		}
	}
	return nil
}

func (pl *plan) restoreStashes(ctx context.Context) error {
	if slices.Equal(pl.now.Stashes, pl.stashes) {
		return nil
	}
	return writeStashes(ctx, pl.repo, pl.now.Stashes, pl.stashes)
}

func (pl *plan) restoreSettings(ctx context.Context) error {
	for _, key := range pl.settings {
		edits := [][]string{{"--unset-all", key}}
		if values, wanted := strings.CutSuffix(pl.record.Before.Settings[key], "\x00"); wanted {
			edits = nil
			for value := range strings.SplitSeq(values, "\x00") {
				edits = append(edits, []string{"--add", key, value})
			}
			edits[0][0] = "--replace-all"
		}
		for _, edit := range edits {
			if _, err := on(pl.repo).run(ctx, append([]string{"config", "--local"}, edit...)...); err != nil {
				return err
			}
		}
	}
	return nil
}

func (pl *plan) restoreOperation() (err error) {
	for _, name := range pl.operation {
		file := filepath.Join(pl.repo.GitDir, name)
		if content, wanted := pl.record.Before.Operation[name]; wanted {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(file), os.ModePerm), core.WriteFile(file, 0o644, []byte(content)))
		} else {
			err = errors.Join(err, os.Remove(file))
		}
	}
	for _, folder := range operationFolders() {
		_ = os.Remove(filepath.Join(pl.repo.GitDir, folder)) // git takes even an empty one for an operation
	}
	return err
}
