package git_test

import (
	"context"
	"strings"
	"testing"

	"dshkit/core"
	"dshkit/core/gitexec/gittest"
	"dshkit/core/llm"
	"dshkit/git"
)

func TestMessageIsForWhatIsStillStaged(t *testing.T) {
	r := gittest.New(t)
	r.Write("a", "1\n")
	r.Git("add", "a")
	staged, err := git.ReadStaged(t.Context(), r.Open(), strings.Clone)
	if err != nil {
		t.Fatal(err)
	}
	ask := func(meanwhile ...string) error {
		_, _, err := staged.Message(t.Context(), llm.ModelFunc(func(context.Context, llm.Request) (llm.Reply, error) {
			r.Write("a", "2\n")
			r.Git(meanwhile...)
			return llm.Reply{Message: llm.Message{Text: "Add a"}}, nil
		}), llm.Request{})
		return err
	}
	if err := ask("status"); err != nil {
		t.Errorf("after an edit that is not staged: %v", err)
	}
	if err := ask("add", "a"); !core.HasCode(err, core.Stale) {
		t.Errorf("after staging more: %v", err)
	}
}
