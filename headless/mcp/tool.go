package mcp

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// publicName is dsh's name for a server's tool, which every model's API accepts.
func publicName(server agent.Server, tool string) string {
	const longest, keptOfLong = 64, 51
	name := server.Prefix() + tool
	safe := plain(name)
	if safe == name && len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(server.Name + "\x00" + tool))
	return fmt.Sprintf("%.*s_%x", keptOfLong, safe, sum[:6])
}

func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}

func specOf(name string, tool *sdk.Tool) llm.ToolSpec {
	schema, _ := tool.InputSchema.(map[string]any)
	if schema == nil {
		schema = map[string]any{}
	}
	schema["type"] = "object"                                 // an API refuses the whole request for one schema that does not say so
	parameters, _ := json.Marshal(schema, core.LenientJSON()) // what was decoded can be encoded
	return llm.ToolSpec{Name: name, Description: cmp.Or(tool.Description, tool.Title), Parameters: parameters}
}

// textOf words a result, and names what cannot be given as text.
func textOf(result *sdk.CallToolResult) string {
	var parts []string
	for _, block := range result.Content {
		switch block := block.(type) {
		case *sdk.TextContent:
			parts = append(parts, block.Text)
		case *sdk.ImageContent:
			parts = append(parts, notShown(block.MIMEType, block.Data))
		case *sdk.AudioContent:
			parts = append(parts, notShown(block.MIMEType, block.Data))
		case *sdk.ResourceLink:
			parts = append(parts, fmt.Sprintf("[link to %s: %s]", block.Name, block.URI))
		case *sdk.EmbeddedResource:
			if resource := block.Resource; resource != nil && resource.Blob != nil {
				parts = append(parts, notShown(resource.URI, resource.Blob))
			} else if resource != nil {
				parts = append(parts, resource.Text)
			}
		}
	}
	if len(parts) == 0 && result.StructuredContent != nil {
		structured, _ := json.Marshal(result.StructuredContent, core.LenientJSON()) // as above
		return string(structured)
	}
	return cmp.Or(strings.Join(parts, "\n"), "(no output)")
}

func notShown(what string, data []byte) string {
	return fmt.Sprintf("[%s, %d bytes, not shown]", what, len(data))
}

func failed(code, format string, args ...any) agent.Output {
	return agent.Output{Text: "Error: " + fmt.Sprintf(format, args...), IsError: true, Code: code}
}
