// Package mcp gives an agent the tools of MCP servers, under dsh's names. Config reads
// their settings, Box calls them, and Lazy hides a long list of tools until they are asked for.
package mcp

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/headless/tools"
)

// Box is the built-in tools and, after them, those of a task's servers.
type Box struct {
	*tools.Box
	*servers
	borrowed bool // the servers are a parent's to close
}

// servers are shared by the agents of one run.
type servers struct {
	task        agent.Task
	connections []*connection
	offered     map[string]offer // by public name; nil until the servers are connected
	specs       []llm.ToolSpec
}

type offer struct {
	*sdk.Tool
	by *connection
}

// New returns a Box, which starts no server until it is used.
func New(task agent.Task, builtIn *tools.Box) *Box {
	return &Box{Box: builtIn, servers: &servers{task: task}}
}

// Child returns the toolbox of the subagent in lane.
func (b *Box) Child(lane string) *Box {
	return &Box{Box: b.Box.Child(lane), servers: b.servers, borrowed: true}
}

// Specs lists the servers' tools by name, and as they were at the start.
func (b *Box) Specs(ctx context.Context) ([]llm.ToolSpec, error) {
	if err := b.connect(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	builtIn, err := b.Box.Specs(ctx)
	return append(builtIn, b.specs...), err
}

func (b *Box) connect(ctx context.Context) error {
	if b.offered != nil || len(b.task.Grant.Servers) == 0 {
		return nil
	}
	if err := b.task.Changes.Cover(ctx); err != nil { // a server can write from the moment it starts
		return err
	}
	if err := b.openAll(ctx); err != nil {
		return err
	}
	offered := map[string]offer{}
	for _, c := range b.connections {
		for _, tool := range c.tools {
			name := publicName(c.server, tool.Name)
			if other, taken := offered[name]; taken && other.by != c {
				return core.Errorf(core.MCP, "the MCP servers %q and %q both have a tool %s", other.by.server.Name, c.server.Name, name).WithHint("rename one of them")
			}
			offered[name] = offer{tool, c}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(offered)) {
		b.specs = append(b.specs, specOf(name, offered[name].Tool))
	}
	b.offered = offered
	return nil
}

func (b *Box) openAll(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	warnings := make([]string, len(b.task.Grant.Servers))
	for i, server := range b.task.Grant.Servers {
		c := &connection{server: server}
		b.connections = append(b.connections, c)
		group.Go(func() error {
			err := c.open(ctx, b.task)
			if err == nil {
				return nil
			}
			if !server.Optional {
				return core.Errorf(core.MCP, "the MCP server %q of %s failed: %w", server.Name, server.File, err).
					WithHint(`try the server by hand, or give it "optional": true to go on without it`)
			}
			warnings[i] = leftOut(server, err)
			c.close()
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, warning := range warnings {
		if warning != "" {
			b.task.Emit(agent.Warned{Message: warning})
		}
	}
	return nil
}

// Call runs one tool. A server's failure is the model's to work around.
func (b *Box) Call(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
	if err := b.connect(ctx); err != nil {
		return agent.Output{}, cmp.Or(context.Cause(ctx), err)
	}
	tool, found := b.offered[call.Name]
	arguments := jsontext.Value(cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
	switch {
	case !found && strings.HasPrefix(call.Name, agent.MCPPrefix):
		return failed("UNKNOWN_TOOL", "no MCP server has a tool %q", call.Name), nil
	case !found:
		return b.Box.Call(ctx, call)
	case arguments.Kind() != '{' || !arguments.IsValid():
		return failed("INVALID_ARGS", "the arguments must be one JSON object"), nil
	case b.task.Grant.Permission == core.ReadOnly && (tool.Annotations == nil || !tool.Annotations.ReadOnlyHint):
		const reason = "the run is read-only, and the server does not say that this tool only reads"
		refused := failed("", "nothing was done: "+reason)
		refused.Denied = []string{reason}
		return refused, nil
	}
	result, err := tool.by.call(ctx, b.task, tool.Name, arguments)
	switch {
	case ctx.Err() != nil:
		return agent.Output{}, context.Cause(ctx)
	case err != nil:
		return b.External(ctx, failed("", "the MCP server %q failed: %v", tool.by.server.Name, err))
	case result.IsError:
		return b.External(ctx, failed("", "%s", strings.TrimPrefix(textOf(result), "Error: ")))
	}
	return b.External(ctx, agent.Output{Text: textOf(result)})
}

// Close ends the servers and all that they started, and then closes the built-in tools.
func (b *Box) Close() (denied []string, err error) {
	var closing sync.WaitGroup
	for _, c := range b.connections {
		if !b.borrowed {
			closing.Go(c.close)
		}
	}
	closing.Wait()
	return b.Box.Close()
}
