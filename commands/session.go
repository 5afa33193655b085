package commands

func sessionCommand() *command {
	return &command{
		name:    "session",
		summary: "Find, read and tidy the sessions of dshkit and dsh",
		description: `SESSION is an id, the start of one, "last" (the newest in this directory), or the path of a
			log, its folder or dsh's export ZIP. Sessions are read from dshkit's home and from dsh's.`,
		examples: []string{`dshkit session list --since 7d`, `dshkit session show last`},
		subcommands: []*command{
			sessionListCommand(),
			sessionShowCommand(),
			sessionSearchCommand(),
			sessionTraceCommand(),
			sessionForkCommand(),
			sessionRepairCommand(),
			sessionRenameCommand(),
			sessionPinCommand(),
			sessionArchiveCommand(),
			sessionPruneCommand(),
		},
	}
}
