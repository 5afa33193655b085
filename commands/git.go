package commands

import "dshkit/core/gitexec"

func gitCommand() *command {
	return &command{
		name:    "git",
		summary: "Read a repository, and propose, execute and undo git operations",
		examples: []string{
			`dshkit git state`,
			`dshkit git propose "commit what is staged"`,
		},
		subcommands: []*command{
			gitCheckCommand(),
			gitStateCommand(),
			gitLogCommand(),
			gitShowCommand(),
			gitRefsCommand(),
			gitProposeCommand(),
			gitExecuteCommand(),
			gitUndoCommand(),
			gitConflictsCommand(),
			gitResolveCommand(),
			gitMessageCommand(),
			gitWorktreesCommand(),
		},
		run: func(in *invocation) (report, error) { return nil, in.command.needsSubcommand() },
	}
}

// repoOf opens the repository that the command works in.
func repoOf(in *invocation) (*gitexec.Repo, error) {
	return gitexec.Open(in.ctx, in.dir, in.env.Vars)
}
