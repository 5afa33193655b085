package gitexec

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"dshkit/core"
)

// Records splits the output of a command that was given -z.
func Records(output []byte) []string {
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 })
}

// A Setting is a key of git's configuration with a value.
type Setting struct{ Key, Value string }

// Settings lists the configuration as a call that is not inert sees it. The last value of a key wins.
func (r *Repo) Settings(ctx context.Context, options ...string) ([]Setting, error) {
	out, err := r.Output(ctx, Call{Args: append([]string{"config", "--null", "--list"}, options...)})
	var settings []Setting
	for _, entry := range Records(out) {
		key, value, valued := strings.Cut(entry, "\n")
		if !valued {
			value = "true"
		}
		settings = append(settings, Setting{key, value})
	}
	return settings, err
}

// HooksDir is where git looks for hooks. It need not exist.
func (r *Repo) HooksDir(ctx context.Context) (string, error) {
	out, err := r.Output(ctx, Call{Args: []string{"rev-parse", "--git-path", "hooks"}}) // an inert call has none
	return core.Resolve(r.Root, strings.TrimSuffix(string(out), "\n")), err
}

// Blobs returns content by id. It passes over a blob of more than each bytes, and those past total.
func (r *Repo) Blobs(ctx context.Context, ids []string, each, total int) (map[string][]byte, error) {
	ask := func(option string, ids []string) ([]byte, error) {
		return r.Output(ctx, Call{Args: []string{"cat-file", option + "=%(objectsize)"}, Stdin: []byte(strings.Join(ids, "\n")), Inert: true})
	}
	answers, err := ask("--batch-check", ids)
	if err != nil {
		return nil, err
	}
	var wanted []string
	var sizes []int
	for i, answer := range strings.Split(string(answers), "\n")[:len(ids)] {
		if size, err := strconv.Atoi(answer); err != nil {
			return nil, core.Errorf(core.GitFailed, "the repository lacks the object %s", ids[i]).WithHint("`git show` fetches it in a partial clone; otherwise see `git fsck`")
		} else if size <= min(each, total) {
			wanted, sizes, total = append(wanted, ids[i]), append(sizes, size), total-size
		}
	}
	rest, err := ask("--batch", wanted)
	if err != nil {
		return nil, err
	}
	blobs := map[string][]byte{}
	for i, id := range wanted {
		if _, rest, _ = bytes.Cut(rest, []byte("\n")); len(rest) <= sizes[i] {
			return nil, core.Errorf(core.GitFailed, "the object %s went away while it was read", id).WithHint("try again")
		}
		blobs[id], rest = rest[:sizes[i]], rest[sizes[i]+1:]
	}
	return blobs, nil
}
