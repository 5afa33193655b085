// Dshkit runs DeepSeek coding agents unattended, and records and replays their work.
package main

import (
	"os"

	"dshkit/commands"
	"dshkit/core"
	_ "dshkit/core/prefault"
)

func main() { os.Exit(commands.Main(os.Args, core.SystemEnv())) }
