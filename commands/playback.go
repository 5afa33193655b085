package commands

import (
	"github.com/urfave/cli/v2"

	"dshkit/cassette"
)

// playbackFlags are the flags that playbackOf reads.
func playbackFlags() []cli.Flag {
	return []cli.Flag{
		liveFlag(),
		ignoreFlag(),
		oneOf(cli.StringFlag{Name: "match", Value: "content", Usage: "match `BY` content, or by order, which reports differences as drift"}, "content", "order"),
		&cli.BoolFlag{Name: "strict", Usage: "fail on drift"},
	}
}

func ignoreFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "ignore", Usage: "overlook the text that `REGEX` matches; can be repeated"}
}

func playbackOf(in *invocation) (cassette.Playback, error) {
	live, err := parseLive(in)
	if err != nil {
		return cassette.Playback{}, err
	}
	playback := cassette.Playback{Live: live, Ignore: in.flags.StringSlice("ignore"), ByOrder: in.flags.String("match") == "order", Strict: in.flags.Bool("strict")}
	if playback.ByOrder && live.Model {
		return playback, in.command.usageError("--match order cannot go with --live model, whose calls come in any order")
	}
	return playback, cassette.CheckIgnore(playback.Ignore)
}
