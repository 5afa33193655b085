package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"dshkit/core/agent"
)

const maxTools = 10_000

// connection is to one server.
type connection struct {
	server  agent.Server
	program *program // nil over HTTP
	session *sdk.ClientSession
	tools   []*sdk.Tool
}

// open starts or reaches the server and lists its tools. Close follows, also after an error.
func (c *connection) open(ctx context.Context, task agent.Task) (err error) {
	transport := remote(c.server)
	if c.server.URL == "" {
		if c.program, err = startProgram(c.server, task); err != nil {
			return err
		}
		transport = &c.program.pipes
	}
	ctx, cancel := withDeadline(ctx, c.server.StartTimeout, "startupTimeoutMs")
	defer cancel()
	// Nobody is there to answer a server's questions, so no capability is offered.
	client := sdk.NewClient(&sdk.Implementation{Name: "dshkit", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	c.session, err = await(ctx, func() (*sdk.ClientSession, error) { return client.Connect(ctx, transport, nil) })
	if err == nil {
		c.tools, err = await(ctx, func() ([]*sdk.Tool, error) { return list(ctx, c.session) })
	}
	return c.explain(ctx, task, err)
}

func list(ctx context.Context, session *sdk.ClientSession) (tools []*sdk.Tool, _ error) {
	for tool, err := range session.Tools(ctx, nil) {
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == jsonrpc.CodeMethodNotFound {
			return nil, errors.New("it offers no tools")
		} else if err != nil {
			return nil, err
		}
		if tool != nil {
			tools = append(tools, tool)
		}
		if len(tools) > maxTools {
			return nil, fmt.Errorf("it lists more than %d tools", maxTools)
		}
	}
	return tools, nil
}

func (c *connection) call(ctx context.Context, task agent.Task, tool string, arguments jsontext.Value) (*sdk.CallToolResult, error) {
	ctx, cancel := withDeadline(ctx, c.server.CallTimeout, "toolCallTimeoutMs")
	defer cancel()
	result, err := await(ctx, func() (*sdk.CallToolResult, error) {
		return c.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	})
	return result, c.explain(ctx, task, err)
}

// explain adds what the program has to say, and takes out secrets.
func (c *connection) explain(ctx context.Context, task agent.Task, err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if ctx.Err() != nil {
		text = context.Cause(ctx).Error()
	}
	if address, err := url.Parse(c.server.URL); err == nil && c.program == nil { // its path may be the key
		text = strings.ReplaceAll(text, c.server.URL, address.Scheme+"://"+address.Host)
	}
	if _, answered := errors.AsType[*jsonrpc.Error](err); c.program != nil && !answered {
		ended := ctx.Err() == nil && c.program.ended()
		if ended {
			text += fmt.Sprintf("; it exited with status %d", c.program.process.Exit().Code)
		}
		if said := c.program.stderr.String(); said != "" && (ended || c.session == nil) {
			text += "; its stderr ends: " + said
		}
	}
	return errors.New(task.Redactor().Text(text))
}

func (c *connection) close() {
	if c.program != nil {
		c.program.stop()
	}
	if session := c.session; session != nil {
		ctx, cancel := context.WithTimeout(context.Background(), grace)
		defer cancel()
		_, _ = await(ctx, func() (struct{}, error) { return struct{}{}, session.Close() }) // the run needs nothing more of the server
	}
	c.program, c.session, c.tools = nil, nil, nil
}

func withDeadline(ctx context.Context, limit time.Duration, key string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer came within %s (%s)", limit, key))
}

// await ends with ctx even if the SDK is stuck writing to a server that does not read.
func await[T any](ctx context.Context, work func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
