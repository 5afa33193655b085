// Package proposal turns a request into git commands that can be read first,
// and runs them at most once. A model can propose, and never execute.
// Start with Manager.Propose and Manager.Execute; Ask is the model's part.
package proposal

import (
	"time"

	"dshkit/git"
	"dshkit/git/policy"
)

// State is how far a proposal has come.
type State string

// The states. Only a pending proposal can be executed, and a rejected one is never stored.
const (
	Rejected  State = "rejected"
	Pending   State = "pending"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Unknown   State = "unknown" // its process died before it could tell
	Undone    State = "undone"
)

// Draft is what a person or a model asks for, before it is checked.
type Draft struct {
	Intent      string   `json:"intent"`
	Explanation string   `json:"explanation"`
	Steps       []string `json:"steps"`
}

// Proposal is a checked draft and, once executed, what came of it. It holds no credential.
type Proposal struct {
	ID          string      `json:"id,omitempty"`
	State       State       `json:"state"`
	Intent      string      `json:"intent"`
	Explanation string      `json:"explanation"`
	Risk        policy.Risk `json:"risk"`
	Steps       []Step      `json:"steps"`
	Hooks       []string    `json:"hooks"`   // installed, and so perhaps started by a step
	Unsaved     []string    `json:"unsaved"` // at risk, and too large for undo to keep
	Root        string      `json:"root"`
	CreatedAt   time.Time   `json:"createdAt"`
	ExecutedAt  *time.Time  `json:"executedAt"`

	Diagnostics *Diagnostics `json:"diagnostics"`
	Recovery    *Proposal    `json:"recovery"`

	premises premises
	outputs  []string // left out of the premises
}

// Step is one command of a proposal.
type Step struct {
	Command  string      `json:"command"`
	Risk     policy.Risk `json:"risk"`
	Reasons  []string    `json:"reasons"`
	ExitCode *int        `json:"exitCode"` // nil until it has ended by itself
	Stdout   string      `json:"stdout"`
	Stderr   string      `json:"stderr"`
}

// Diagnostics keeps a failure together: the command, its output, and the state that it left.
type Diagnostics struct {
	Step    int        `json:"step"` // from 1
	Command string     `json:"command"`
	Output  string     `json:"output"`
	Cause   string     `json:"cause"` // names a known failure; else "unknown"
	Advice  string     `json:"advice"`
	State   *git.State `json:"state"` // nil if it could not be read
}

// Commands lists the steps' command lines.
func (p *Proposal) Commands() []string {
	var lines []string
	for _, step := range p.Steps {
		lines = append(lines, step.Command)
	}
	return lines
}
