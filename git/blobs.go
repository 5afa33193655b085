package git

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec"
)

// maxShownSize bounds the content that is read for one commit.
const maxShownSize = 256 << 20

// readBlobs returns the pairs' content by id, without what is too large.
func readBlobs(ctx context.Context, repo *gitexec.Repo, pairs []pair) (map[string][]byte, error) {
	var all, wanted []byte
	for _, p := range pairs {
		for _, s := range []side{p.before, p.after} {
			if s.isBlob() {
				all = append(all, s.id+"\n"...)
			}
		}
	}
	out, err := repo.Output(ctx, gitexec.Call{Args: []string{"cat-file", "--batch-check"}, Stdin: all, Inert: true})
	if err != nil {
		return nil, err
	}
	room := maxShownSize
	for header := range strings.Lines(string(out)) {
		if id, size, ok := blobHeader(header); !ok {
			return nil, core.Errorf(core.GitFailed, "the repository lacks the object %s", id).WithHint("`git show` fetches it in a partial clone; otherwise see `git fsck`")
		} else if size <= min(room, change.MaxFileSize) {
			wanted, room = append(wanted, id+"\n"...), room-size
		}
	}
	out, err = repo.Output(ctx, gitexec.Call{Args: []string{"cat-file", "--batch"}, Stdin: wanted, Inert: true})
	blobs := map[string][]byte{}
	for len(out) > 0 {
		header, rest, _ := bytes.Cut(out, []byte("\n"))
		if id, size, ok := blobHeader(string(header)); ok && size < len(rest) {
			blobs[id], rest = rest[:size], rest[size+1:]
		}
		out = rest
	}
	return blobs, err
}

// blobHeader reads "ID blob SIZE".
func blobHeader(header string) (id string, size int, ok bool) {
	id, rest, _ := strings.Cut(strings.TrimSpace(header), " ")
	size, err := strconv.Atoi(strings.TrimPrefix(rest, "blob "))
	return id, size, err == nil
}
