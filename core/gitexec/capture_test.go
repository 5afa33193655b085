package gitexec_test

import (
	"strings"
	"testing"

	"dshkit/core/gitexec"
	"dshkit/core/gitexec/gittest"
)

func TestOnlyTheEndsOfLongOutputAreKept(t *testing.T) {
	r := gittest.New(t)
	r.Commit("files", "long", "start"+strings.Repeat("-", 1<<20)+"end.", "short", "1234567")
	for name, want := range map[string]string{"long": "start-end.", "short": "1234567"} {
		got, err := r.Open().Output(t.Context(), gitexec.Call{Args: []string{"show", "HEAD:" + name}, Ends: 5})
		if string(got) != want || err != nil {
			t.Errorf("%s: got %.20q, %v", name, got, err)
		}
	}
}
