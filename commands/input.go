package commands

import (
	"context"

	"dshkit/core"
)

// read returns at most limit bytes from a file that the user named, or from stdin for "-". what is its name in errors.
func (in *invocation) read(ctx context.Context, what, given string, limit int) ([]byte, error) {
	data, err := untilDone(ctx, func() ([]byte, error) {
		if given == "-" {
			return core.ReadAtMost(in.env.Stdin, what+" on stdin", limit)
		}
		return core.ReadNamed(in.path(given), limit)
	})
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err == nil || core.HasCode(err, core.TooLarge):
		return data, err
	case given == "-":
		return nil, core.Errorf(core.Usage, "cannot read stdin: %w", err).WithHint("pipe %s into it", what)
	}
	return nil, core.Errorf(core.NotFound, "cannot read %s: %w", what, err).WithHint("check the path; a relative one starts at %s", in.dir)
}

func (in *invocation) readText(ctx context.Context, what, given string, limit int) (string, error) {
	data, err := in.read(ctx, what, given, limit)
	return core.DecodeText(data), err
}

// untilDone waits for a read that cannot be cancelled, or leaves it behind when ctx ends.
func untilDone(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-done:
		return data, err
	}
}
