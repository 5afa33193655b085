package commands

func cassetteCommand() *command {
	return &command{
		name:     "cassette",
		summary:  "Test recorded runs again, with no key and no network",
		examples: []string{`dshkit cassette replay fix.jsonl -v`},
		subcommands: []*command{
			cassetteRecordCommand(), cassetteReplayCommand(), cassetteMCPCommand(),
			cassetteImportCommand(), cassetteShowCommand(), cassetteDiffCommand(), cassetteScanCommand(),
		},
	}
}
