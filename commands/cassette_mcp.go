package commands

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"dshkit/cassette"
	"dshkit/cassette/mcp"
	"dshkit/cassette/proxy"
	"dshkit/core/proc"
	"dshkit/headless/sandbox"
)

func cassetteMCPCommand() *command {
	return &command{
		name:     "mcp",
		operands: "NAME [-- SERVER...]",
		summary:  "Stand in front of an MCP server, to record it or to replay it",
		description: `Give this to an MCP client as a stdio server. Inside cassette record or cassette replay it joins their
			cassette under NAME. Alone, it takes --record or --replay. A replay never starts the server or connects to it.

			Exit status 1 means that the cassette had no answer to a request.`,
		examples: []string{
			`dshkit cassette mcp notes --record notes.jsonl -- notes-server --stdio`,
			`dshkit cassette mcp notes --replay notes.jsonl`,
			`dshkit cassette mcp docs --record docs.jsonl --url http://127.0.0.1:3001/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'`,
		},
		flags: []cli.Flag{
			&cli.StringFlag{Name: "record", Usage: "write the session to `FILE`"},
			&cli.StringFlag{Name: "replay", Usage: "answer from `FILE`"},
			&cli.StringFlag{Name: "url", Usage: "front the streamable HTTP server at `URL`, in place of SERVER"},
			&cli.StringSliceFlag{Name: "header", Usage: "send the header `'NAME: VALUE'`, in which ${VAR} is a variable; can be repeated"},
			ignoreFlag(),
			&cli.BoolFlag{Name: "strict", Usage: "with --replay, fail if a recorded call is left unused"},
		},
		protocol: "MCP",
		run:      func(in *invocation) (report, error) { return nil, frontServer(in) },
	}
}

func frontServer(in *invocation) error {
	if err := checkFrontFlags(in); err != nil {
		return err
	}
	front, replaying, err := newFront(in)
	if err != nil {
		return err
	}
	if replaying {
		return front.Replay(in.ctx)
	}
	server, err := realServer(in)
	if err != nil {
		return err
	}
	return front.Record(in.ctx, server)
}

func checkFrontFlags(in *invocation) error {
	switch isSet := in.flags.IsSet; {
	case len(in.operands) != 1 || in.operands[0] == "":
		return in.command.usageError("give the server one NAME, and put its command after --")
	case isSet("record") && isSet("replay"):
		return in.command.usageError("--record and --replay cannot go together")
	case isSet("url") && len(in.rest) > 0:
		return in.command.usageError("give --url or a command, not both")
	case isSet("header") && !isSet("url"):
		return in.command.usageError("--header does nothing without --url")
	case isSet("strict") && !isSet("replay"):
		return in.command.usageError("--strict does nothing without --replay")
	}
	return cassette.CheckIgnore(in.flags.StringSlice("ignore"))
}

func newFront(in *invocation) (front mcp.Front, replaying bool, err error) {
	settings, err := in.settings()
	if err != nil {
		return front, false, err
	}
	world, err := newWorld(in, settings)
	if err != nil {
		return front, false, err
	}
	joint, err := proxy.Join(in.env.Vars)
	if err != nil {
		return front, false, err
	}
	file, ignore := cmp.Or(in.flags.String("record"), in.flags.String("replay")), in.flags.StringSlice("ignore")
	front = mcp.Front{
		Name: in.operands[0], In: in.env.Stdin, Out: in.env.Stdout, Warn: in.warn, Now: in.env.Now,
		Program: cassette.Program{
			Path: in.path(file), Header: cassette.Header{Ignore: ignore}, Task: world.task,
			Playback: cassette.Playback{Ignore: ignore, Strict: in.flags.Bool("strict")},
		},
	}
	switch {
	case joint != nil:
		if file != "" || len(ignore) > 0 {
			in.warn("%s joins the cassette that it runs inside, so --record, --replay and --ignore do nothing here", front.Name)
		}
		front.Host = joint.URL(proxy.MCPTrack)
		return front, joint.Replaying, nil
	case file == "":
		return front, false, in.command.usageError("give --record or --replay, or run the client inside `dshkit cassette record` or `replay`")
	case in.flags.IsSet("record"):
		front.Program.Path, _, err = cassetteToWrite(in, file)
	}
	return front, in.flags.IsSet("replay"), err
}

func realServer(in *invocation) (mcp.Server, error) {
	if in.flags.IsSet("url") {
		return mcp.NewRemote(in.flags.String("url"), in.flags.StringSlice("header"), in.env.Vars)
	}
	if len(in.rest) == 0 {
		return nil, in.command.usageError("name the server to record: a command after --, or --url")
	}
	return mcp.Command{Command: proc.Command{Args: in.rest, Dir: in.dir, Env: in.env.Vars, Stderr: in.stderr}, Start: sandbox.StartUnconfined}, nil
}
