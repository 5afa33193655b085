// Package core holds what every other package shares: errors and exit codes,
// money, settings and the process environment.
package core

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// Code is the stable, machine-readable name of a failure.
type Code string

// The codes, grouped by exit status.
const (
	Diverged       Code = "diverged"
	UnsafeCassette Code = "unsafe_cassette"
	NoProposal     Code = "no_proposal"
	GitFailed      Code = "git_failed"
	LowBalance     Code = "low_balance"
	OverBudget     Code = "over_budget"
	Danger         Code = "danger"
	Warned         Code = "warn"
	VerifyFailed   Code = "verify_failed"
	SchemaMismatch Code = "schema_mismatch"
	Protected      Code = "protected"

	Usage        Code = "usage"
	NotFound     Code = "not_found"
	BadConfig    Code = "bad_config"
	BadCassette  Code = "bad_cassette"
	BadSession   Code = "bad_session"
	TooLarge     Code = "too_large"
	NoRepository Code = "no_repository"

	NeedsConfirmation Code = "needs_confirmation"
	Rejected          Code = "rejected"
	Stale             Code = "stale"
	AlreadyRun        Code = "already_run"
	Locked            Code = "locked"
	NotReplayable     Code = "not_replayable"

	NoAPIKey Code = "no_api_key"
	Auth     Code = "auth"
	Quota    Code = "quota"

	RateLimit      Code = "rate_limit"
	Server         Code = "server"
	Transport      Code = "transport"
	MCP            Code = "mcp"
	InvalidRequest Code = "invalid_request"
	ContentFilter  Code = "content_filter"

	MaxSteps      Code = "max_steps"
	MaxCost       Code = "max_cost"
	MaxTokens     Code = "max_tokens"
	ContextWindow Code = "context_window"
	Loop          Code = "loop"

	IO         Code = "io"
	NoSandbox  Code = "no_sandbox"
	NoGit      Code = "no_git"
	Internal   Code = "internal"
	GateFailed Code = "gate_failed"

	Timeout     Code = "timeout"
	Interrupted Code = "interrupted"
)

// Exit statuses. A signal gives ExitSignal plus its number.
const (
	ExitOK       = 0
	ExitNo       = 1
	ExitUsage    = 2
	ExitRefused  = 3
	ExitCredit   = 4
	ExitProvider = 5
	ExitLimit    = 6
	ExitMachine  = 7
	ExitTimeout  = 124
	ExitSignal   = 128
)

// Error is a failure as users see it: a code, a cause and a next step.
type Error struct {
	Code    Code           `json:"code"`
	Message string         `json:"message"`
	Hint    string         `json:"hint"`
	Signal  syscall.Signal `json:"-"` // set when Code is Interrupted
	Cause   error          `json:"-"`
}

// Errorf builds an Error. Its format may use %w.
func Errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), Cause: err}
}

// WithHint returns a copy of e that tells the user what to do next.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Cause }

// AsError classifies any error, keeping the context that wrappers added to its
// message. An error with no code is the machine's fault. Nil gives nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	classified := Error{Code: IO, Cause: err}
	if coded, ok := errors.AsType[*Error](err); ok {
		classified = *coded
	} else if errors.Is(err, context.Canceled) {
		classified.Code, classified.Signal = Interrupted, syscall.SIGINT
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		classified.Code, classified.Hint = IO, "the disk is full: free some space, and try again"
	} else if classified.Code == IO && classified.Hint == "" && errors.Is(err, fs.ErrPermission) {
		classified.Hint = "check who owns that path, and its mode"
	}
	classified.Message = err.Error()
	return &classified
}

// HasCode reports whether err is classified as code.
func HasCode(err error, code Code) bool {
	return err != nil && AsError(err).Code == code
}

// ExitStatus is the process exit status for e. Nil is success.
func (e *Error) ExitStatus() int {
	if e == nil {
		return ExitOK
	}
	switch e.Code {
	case Diverged, UnsafeCassette, NoProposal, GitFailed, LowBalance, OverBudget, Danger, Warned, VerifyFailed, SchemaMismatch, Protected:
		return ExitNo
	case Usage, NotFound, BadConfig, BadCassette, BadSession, TooLarge, NoRepository:
		return ExitUsage
	case NeedsConfirmation, Rejected, Stale, AlreadyRun, Locked, NotReplayable:
		return ExitRefused
	case NoAPIKey, Auth, Quota:
		return ExitCredit
	case RateLimit, Server, Transport, MCP, InvalidRequest, ContentFilter:
		return ExitProvider
	case MaxSteps, MaxCost, MaxTokens, ContextWindow, Loop:
		return ExitLimit
	case Timeout:
		return ExitTimeout
	case Interrupted:
		return ExitSignal + int(e.Signal)
	default:
		return ExitMachine
	}
}
