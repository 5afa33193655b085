package agent

import (
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/llm"
	"dshkit/core/redact"
)

const (
	// MCPPrefix starts the name of every tool of an MCP server.
	MCPPrefix = "mcp__"
	// LoadTools is the tool by which a model asks for MCP tools that it has not been shown.
	LoadTools = "load_tools"
)

// Server is an MCP server that the caller named: a program, or else a URL.
type Server struct {
	Name string
	File string // that describes it, as the user spelled it

	Args []string
	Env  core.Vars // besides the caller's harmless variables
	Dir  string    // absolute, or within the workspace

	URL     string
	Headers map[string]string

	Optional                  bool
	StartTimeout, CallTimeout time.Duration
}

// Prefix starts the names of the server's tools.
func (s Server) Prefix() string { return MCPPrefix + s.Name + "__" }

// secrets are the values in its description that may be secret, as variables for a redactor.
func (s Server) secrets() core.Vars {
	_, query, _ := strings.Cut(s.URL, "?")
	vars := append(redact.InArguments(append(strings.Split(query, "&"), s.Args...)), "url="+s.URL)
	for name, value := range s.Headers {
		vars = append(vars, name+"="+value, name+"="+value[strings.LastIndex(value, " ")+1:]) // also without "Bearer"
	}
	return append(vars, s.Env...)
}

// IsMCP reports whether a tool is one of an MCP server.
func IsMCP(tool llm.ToolSpec) bool { return strings.HasPrefix(tool.Name, MCPPrefix) }

// MCPTools picks the tools of MCP servers from a list.
func MCPTools(all []llm.ToolSpec) (picked []llm.ToolSpec) {
	for _, tool := range all {
		if IsMCP(tool) {
			picked = append(picked, tool)
		}
	}
	return picked
}
