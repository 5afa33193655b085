package git

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"dshkit/core/gitexec"
)

// Refs are a repository's branches and tags, each list sorted by name.
type Refs struct {
	Branches       []Ref `json:"branches"`
	RemoteBranches []Ref `json:"remoteBranches"`
	Tags           []Ref `json:"tags"`
}

// Ref is a branch or a tag.
type Ref struct {
	Name     string    `json:"name"`    // such as main, origin/main or v1
	ID       string    `json:"id"`      // of an annotated tag, what it points to
	Subject  string    `json:"subject"` // of an annotated tag, its own
	Time     string    `json:"time"`
	Current  bool      `json:"current,omitzero"`
	Upstream *Upstream `json:"upstream,omitempty"`
}

// ReadRefs lists the branches and tags.
func ReadRefs(ctx context.Context, repo *gitexec.Repo) (Refs, error) {
	fields := []string{"refname", "symref", "objectname", "*objectname", "subject", "creatordate:iso-strict", "HEAD", "upstream:short", "upstream:track,nobracket"}
	out, err := repo.Read(ctx, "for-each-ref", "--format=%("+strings.Join(fields, ")%00%(")+")", "refs/heads", "refs/remotes", "refs/tags")
	var refs Refs
	lists := map[string]*[]Ref{"heads": &refs.Branches, "remotes": &refs.RemoteBranches, "tags": &refs.Tags}
	for line := range strings.Lines(string(out)) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\x00")
		kind, name, _ := strings.Cut(strings.TrimPrefix(f[0], "refs/"), "/")
		if len(f) != len(fields) || kind == "remotes" && f[1] != "" { // origin/HEAD is no branch
			continue
		}
		ref := Ref{Name: name, ID: cmp.Or(f[3], f[2]), Subject: repo.Redact(f[4]), Time: f[5], Current: f[6] == "*", Upstream: upstreamOf(f[7], f[8])}
		*lists[kind] = append(*lists[kind], ref)
	}
	return refs, err
}

// upstreamOf reads a track such as "ahead 1, behind 2" or "gone".
func upstreamOf(name, track string) *Upstream {
	if name == "" {
		return nil
	}
	upstream := &Upstream{Name: name, Gone: track == "gone"}
	for part := range strings.SplitSeq(track, ", ") {
		if count, ok := strings.CutPrefix(part, "ahead "); ok {
			upstream.Ahead, _ = strconv.Atoi(count)
		} else if count, ok := strings.CutPrefix(part, "behind "); ok {
			upstream.Behind, _ = strconv.Atoi(count)
		}
	}
	return upstream
}
