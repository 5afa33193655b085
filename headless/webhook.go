package headless

import (
	"context"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// maskingWebhook keeps the --notify URL out of the conversation and the log when a tool prints the settings that hold it.
func maskingWebhook(task agent.Task, tools agent.Toolbox) agent.Toolbox {
	if url := task.Grant.Vars.Get(core.NotifyVariable); strings.Contains(url, "://") {
		return webhookMask{agent.Layer{Toolbox: tools}, url}
	}
	return tools
}

type webhookMask struct {
	agent.Layer
	url string
}

func (m webhookMask) Call(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
	output, err := m.Toolbox.Call(ctx, call)
	if strings.Contains(output.Text, m.url) {
		output.Text = strings.ReplaceAll(output.Text, m.url, "[the URL of --notify, withheld]")
		output.Meta = nil // which may repeat the lines
	}
	return output, err
}
