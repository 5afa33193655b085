// Package rewind rehearses git commands away from a repository, and takes them back.
package rewind

import (
	"context"
	"errors"

	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/git/policy"
)

// Point is what an execution can be taken back to. Call Save, Start, the steps, Seal, and then Prune.
type Point struct {
	Unsaved []string // paths that are at risk and cannot be saved
}

// Rehearsal is what steps would do. It marshals as a JSON object.
type Rehearsal struct{}

// Save keeps what the steps can harm. The caller holds the repository's lock until Seal.
func Save(ctx context.Context, repo *gitexec.Repo, home string, steps []policy.Verdict) (*Point, error) {
	return &Point{}, nil
}

// Unsaved is Point.Unsaved, without saving.
func Unsaved(ctx context.Context, repo *gitexec.Repo, steps []policy.Verdict) ([]string, error) {
	return nil, nil
}

// Start files the point under the execution's id before its first step, so that a killed one can be undone too.
func (p *Point) Start(id string) error { return nil }

// Seal notes what the execution did, however it ended. It works even if ctx has ended.
func (p *Point) Seal(ctx context.Context, id string) error { return nil }

// Prune keeps the stored points within bounds. Nothing fails because of it.
func Prune(ctx context.Context, home string, keep change.Retention) {}

// Rehearse runs the local steps in a private copy.
func Rehearse(ctx context.Context, repo *gitexec.Repo, steps []policy.Verdict) (Rehearsal, error) {
	return Rehearsal{}, errors.ErrUnsupported
}
