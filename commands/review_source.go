package commands

import (
	"slices"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/session"
	"dshkit/core/session/rebuild"
)

// detailToShow resolves CHANGE and --turn. It is nil if they name something that changed nothing.
func detailToShow(in *invocation) (*change.Detail, error) {
	name, err := changeOperand(in)
	if err != nil {
		return nil, err
	}
	name, turn := cutTurn(in, name)
	if turn == 0 {
		turn = in.flags.Int("turn")
	} else if in.flags.IsSet("turn") {
		return nil, in.command.usageError("name the turn with @ or with --turn, not both")
	}
	store, err := storeOf(in)
	if err != nil {
		return nil, err
	}
	stored, err := findChanges(in, store, name)
	switch {
	case core.HasCode(err, core.NotFound) && name != "":
		return detailFromLog(in, name, turn, mistypedCommand(name, err))
	case core.HasCode(err, core.NotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case turn > 0:
		return detailOfTurn(in, store, stored[0].Summary(), turn)
	}
	detail, err := change.Combine(stored...)
	return &detail, err
}

// mistypedCommand improves the hint if the unknown name is nearly that of a subcommand.
func mistypedCommand(name string, unknown error) error {
	if meant := core.Suggest(name, reviewCommand().subcommandNames()); meant != "" {
		return core.AsError(unknown).WithHint("did you mean `dshkit review %s`?", meant)
	}
	return unknown
}

// detailOfTurn gives a turn of the session to which a change belongs.
func detailOfTurn(in *invocation, store *change.Store, member change.Summary, turn int) (*change.Detail, error) {
	if member.SessionID == nil {
		return nil, in.command.usageError("change %s belongs to no session, so it has no turns", member.ID)
	}
	stored, err := findChanges(in, store, *member.SessionID)
	if err != nil {
		return nil, err
	}
	stored = slices.DeleteFunc(stored, func(s *change.Stored) bool { return *s.Summary().Turn != turn })
	if len(stored) == 0 {
		return detailFromLog(in, *member.SessionID, turn, noTurn(turn))
	}
	detail, err := change.Combine(stored...)
	return &detail, err
}

// detailFromLog rebuilds a turn, or with 0 the whole session. If there is no such log the error is unknown.
func detailFromLog(in *invocation, name string, turn int, unknown error) (*change.Detail, error) {
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	path, err := homesOf(settings).Find(name, in.dir)
	if core.HasCode(err, core.NotFound) {
		return nil, unknown
	} else if err != nil {
		return nil, err
	}
	if turn == 0 {
		detail, err := rebuild.SessionChange(path, in.env.Vars)
		return &detail, err
	}
	turns, err := rebuild.TurnChanges(path, in.env.Vars)
	if err != nil {
		return nil, err
	} else if i := slices.IndexFunc(turns, func(d change.Detail) bool { return *d.Turn == turn }); i >= 0 {
		return &turns[i], nil
	}
	log, err := session.ReadTurns(path)
	if err == nil && !slices.ContainsFunc(log.Turns, func(t *session.Turn) bool { return t.Number == turn }) {
		err = noTurn(turn)
	}
	return nil, err
}

func noTurn(turn int) error {
	return core.Errorf(core.NotFound, "the session has no turn %d", turn).WithHint("leave out --turn to see all its turns")
}
