package gitexec_test

import (
	"testing"

	"dshkit/core/gitexec/gittest"
)

func TestRead(t *testing.T) {
	r := gittest.New(t)
	r.Commit("one", "a", "1\n")
	r.Remote().Clone().Open()
	r.Write("a", "2\n")
	if out, err := r.Open().Read(t.Context(), "status", "--porcelain"); err != nil || string(out) != " M a\n" {
		t.Fatalf("%q, %v", out, err)
	}
}
