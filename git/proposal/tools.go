package proposal

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/gitexec"
	"dshkit/core/llm"
	"dshkit/git"
)

const (
	stateTool   = "git_repo_state"
	proposeTool = "git_propose"

	maxListed = 300 // files, stashes or refs
)

// toolbox is all that the model can do. Neither tool changes or stores anything.
type toolbox struct {
	open func() (*gitexec.Repo, error)
}

func (toolbox) Specs(context.Context) ([]llm.ToolSpec, error) {
	return []llm.ToolSpec{{
		Name:        stateTool,
		Description: "Show the branch and its upstream, changed files, any operation under way, stashes, remotes, branches, tags and recent commits.",
		Parameters:  jsontext.Value(`{"type":"object","properties":{}}`),
	}, {
		Name:        proposeTool,
		Description: "Propose git commands to the user. Nothing is run. If the proposal is accepted, your turn ends.",
		Parameters: jsontext.Value(`{"type":"object","required":["intent","explanation","steps"],"properties":{` +
			`"intent":{"type":"string","description":"The goal, in one line."},` +
			`"explanation":{"type":"string","description":"What the steps will do, and anything that could be lost."},` +
			`"steps":{"type":"array","items":{"type":"string"},"description":"One git command each, in order."}}}`),
	}}, nil
}

func (t toolbox) Call(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
	repo, err := t.open()
	if err != nil {
		return agent.Output{}, err
	}
	switch call.Name {
	case stateTool:
		text, err := describeRepo(ctx, repo)
		return agent.Output{Text: text}, err
	case proposeTool:
		return accept(repo, call), nil
	}
	return refusal("there is no such tool; there are " + stateTool + " and " + proposeTool), nil
}

func accept(repo *gitexec.Repo, call llm.ToolCall) agent.Output {
	draft, err := draftIn(call)
	if err != nil {
		return refusal(err.Error())
	}
	p, _, err := vet(repo, draft)
	if err != nil {
		return refusal(err.Error())
	}
	return agent.Output{Text: strings.Join(p.Commands(), "\n"), Final: true}
}

func refusal(why string) agent.Output { return agent.Output{Text: "Error: " + why, IsError: true} }

func draftIn(call llm.ToolCall) (Draft, error) {
	var arguments struct {
		Draft
		Command string `json:"command"` // for a single step, as dsh's plugin takes it
	}
	if json.Unmarshal([]byte(call.Arguments), &arguments, core.LenientJSON()) != nil {
		return Draft{}, core.Errorf(core.NoProposal, "%s takes intent and explanation as strings, and steps as a list of strings", proposeTool)
	}
	if len(arguments.Steps) == 0 && arguments.Command != "" {
		arguments.Steps = []string{arguments.Command}
	}
	return arguments.Draft, nil
}

func describeRepo(ctx context.Context, repo *gitexec.Repo) (string, error) {
	state, err := git.ReadState(ctx, repo)
	if err != nil {
		return "", err
	}
	seen := struct {
		*git.State
		FileCount     int      `json:"fileCount"`
		Folder        string   `json:"usersFolder,omitempty"`
		Refs          []string `json:"refs"`
		RecentCommits []string `json:"recentCommits"`
	}{State: shareable(repo, state), FileCount: len(state.Files), Folder: repo.Prefix}
	lines := func(args ...string) ([]string, error) {
		out, err := repo.Read(ctx, args...)
		all := strings.FieldsFunc(repo.Redact(string(out)), func(r rune) bool { return r == '\n' })
		return all[:min(len(all), maxListed)], err
	}
	if seen.Refs, err = lines("for-each-ref", "--format=%(refname:lstrip=1)", "refs/heads", "refs/remotes", "refs/tags"); err != nil {
		return "", err
	}
	if state.Head != "" {
		if seen.RecentCommits, err = lines("log", "-10", "--format=%h %s", "HEAD", "--"); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(seen, core.LenientJSON())
	return string(text), err
}

// shareable cuts a state down to what may be stored or sent: not too long, and with no secret.
func shareable(repo *gitexec.Repo, state git.State) *git.State {
	state.Files = state.Files[:min(len(state.Files), maxListed)]
	state.Stashes = slices.Clone(state.Stashes[:min(len(state.Stashes), maxListed)])
	for i := range state.Stashes {
		state.Stashes[i].Message = repo.Redact(state.Stashes[i].Message)
	}
	return &state
}
