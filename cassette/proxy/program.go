package proxy

import (
	"context"
	"errors"
	"os"
	"slices"

	"dshkit/cassette"
	"dshkit/cassette/mcp"
	"dshkit/cassette/proxy/exchange"
	"dshkit/core"
	"dshkit/core/proc"
	"dshkit/core/redact"
)

// Recorded is what came of recording a program.
type Recorded struct {
	Path      string `json:"path"`
	Written   bool   `json:"written"`
	Exchanges int    `json:"exchanges"` // model requests, MCP calls and runs
	ExitCode  *int   `json:"exitCode"`

	Partial        *string `json:"partial"` // where the exchanges are, if there are some and the cassette was not written
	PartialFailure error   `json:"-"`       // why they could not be kept there
}

// Record runs command and writes its traffic to a cassette. If the program
// fails, a cassette that is already there stays as it is, and what was paid for goes beside it.
func Record(ctx context.Context, program cassette.Program, command proc.Command) (Recorded, error) {
	recorded := Recorded{Path: program.Path}
	places := cassette.PlacesOf(program.Task)
	for _, word := range command.Args {
		program.Header.Command = append(program.Header.Command, places.Hide(word))
	}
	model, err := exchange.Record(program)
	if err != nil {
		return recorded, err
	}
	defer model.Close()
	servers, err := mcp.Record(program)
	if err != nil {
		return recorded, err
	}
	defer servers.Close()
	runs := &runRecording{}

	joint := Joint{Path: program.Path, Upstream: program.Task.Grant.Endpoint.BaseURL}
	exit, err := (&host{joint: joint, model: model, mcp: servers, runs: runs}).run(ctx, command)
	whole, err := recorded.judge(command.Args[0], exit, err, runs, model, servers)
	secrets, entries := redact.Join(program.Task.Redactor(), model.Secrets()), func(w *cassette.Writer) error {
		return errors.Join(runs.WriteEntries(w), model.WriteEntries(w), servers.WriteEntries(w))
	}
	if whole {
		err = cassette.Save(program.Path, program.Header, secrets, entries)
		recorded.Written = err == nil
	} else if recorded.Exchanges > 0 {
		var partial string
		if partial, recorded.PartialFailure = cassette.SavePartial(program.Path, program.Header, secrets, entries); recorded.PartialFailure == nil {
			recorded.Partial = &partial
		}
	}
	return recorded, err
}

// judge counts the exchanges, and says whether they are to become the cassette.
// A program's own failure comes before what it did to the tracks.
func (r *Recorded) judge(name string, exit proc.Exit, stopped error, tracks ...cassette.Recording) (whole bool, err error) {
	for _, track := range tracks {
		exchanges, spoiled := track.Recorded()
		r.Exchanges, err = r.Exchanges+exchanges, errors.Join(err, spoiled)
	}
	if stopped != nil {
		return false, stopped
	}
	r.ExitCode = &exit.Code
	_, absent := os.Stat(r.Path)
	switch {
	case exit.Code != 0:
		return absent != nil && exit.Signal == 0 && err == nil && r.Exchanges > 0, nil
	case err == nil && r.Exchanges == 0:
		return false, core.Errorf(core.NotFound, "%s made no request, so there is nothing to record", name).
			WithHint("it must take its endpoint from DEEPSEEK_BASE_URL")
	}
	return err == nil, err
}

// Replayed is how a program kept to its cassette.
type Replayed struct {
	cassette.Findings
	ExitCode *int
}

// Replay runs command and answers it from its cassette. A miss is an error even if the program got over it.
func Replay(ctx context.Context, program cassette.Program, faults []exchange.Fault, command proc.Command) (replayed Replayed, err error) {
	if program.Header, err = cassette.ReadHeader(program.Path); err != nil {
		return replayed, err
	}
	program.Playback.Ignore = slices.Concat(program.Header.Ignore, program.Playback.Ignore)
	model, err := exchange.Play(program, faults)
	if err != nil {
		return replayed, err
	}
	defer model.Close()
	servers, err := mcp.Play(program)
	if err != nil {
		return replayed, err
	}
	defer servers.Close()
	runs := &runPlaying{}
	tracks := []cassette.Playing{model, servers, runs}
	_, err = cassette.Scan(program.Path, func(line cassette.Line) error {
		return errors.Join(model.Read(line), servers.Read(line), runs.Read(line))
	})
	if err != nil {
		return replayed, err
	}

	joint := Joint{Replaying: true, Path: program.Path, Ignore: program.Playback.Ignore, ByOrder: program.Playback.ByOrder, Strict: program.Playback.Strict}
	exit, err := (&host{joint: joint, model: model, mcp: servers, runs: runs}).run(ctx, command)
	if err != nil {
		return replayed, err
	}
	replayed.ExitCode = &exit.Code
	for _, track := range tracks {
		replayed.Add(track.Findings())
	}
	return replayed, replayed.failure(program.Playback.Strict)
}

// failure blames a miss before the entries that it left unused on the other tracks.
func (r *Replayed) failure(strict bool) error {
	if first := slices.IndexFunc(r.Misses, func(miss cassette.Divergence) bool { return miss.Kind != cassette.Unused }); first >= 0 {
		return r.Misses[first].AsError()
	}
	if len(r.Misses) > 0 {
		return r.Misses[0].AsError()
	}
	if strict && len(r.Drift) > 0 {
		return r.Drift[0].AsError()
	}
	return nil
}
