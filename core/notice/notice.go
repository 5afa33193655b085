// Package notice tells a chat group or a webhook how a run ended. Start at Send.
package notice

import (
	"net/url"
	"regexp"
	"strings"

	"dshkit/core"
)

// Notice is what is told, with its secrets already taken out. It is also the body of the json format.
type Notice struct {
	Status    string      `json:"status"`
	Project   string      `json:"project"`
	Review    *string     `json:"review"` // the command that shows the change
	Error     *core.Error `json:"error"`
	Cost      *core.Money `json:"cost"`
	SessionID *string     `json:"sessionId"`
	Answer    *string     `json:"answer"`
}

// Limits on the text, in bytes. WeCom takes 2,048. However it is escaped, maxText
// stays within Feishu's 20 KB for a body and Slack's 40,000 characters.
const (
	maxWeComText = 2048
	maxText      = 3000
	maxAnswer    = 64 << 10
)

// text puts first what must survive a cut.
func (n Notice) text() string {
	lines := []string{"dshkit: " + n.Status + " in " + n.Project}
	if n.Review != nil {
		lines = append(lines, "Review: "+*n.Review)
	}
	if n.Cost != nil && n.Cost.Amount.IsPositive() {
		lines = append(lines, "Cost: "+n.Cost.String())
	}
	if n.Error != nil {
		lines = append(lines, "Error ("+string(n.Error.Code)+"): "+n.Error.Message)
		if n.Error.Hint != "" {
			lines = append(lines, "Hint: "+n.Error.Hint)
		}
	}
	if n.Answer != nil {
		lines = append(lines, "", *n.Answer)
	}
	return core.Printable(strings.Join(lines, "\n"))
}

func formatOf(address *url.URL) string {
	switch strings.ToLower(address.Hostname()) {
	case "open.feishu.cn", "open.larksuite.com":
		return "feishu"
	case "qyapi.weixin.qq.com":
		return "wecom"
	case "hooks.slack.com", "hooks.slack-gov.com":
		return "slack"
	}
	return "json"
}

type feishuMessage struct {
	Type    string `json:"msg_type"`
	Content struct {
		Text string `json:"text"`
	} `json:"content"`
}

type weComMessage struct {
	Type string `json:"msgtype"`
	Text struct {
		Content string `json:"content"`
	} `json:"text"`
}

type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

// body also names the member of a reply in which the service hides a refusal.
func (n Notice) body(format string) (body any, codeMember string) {
	text := regexp.MustCompile(`(?i)@(_?all\b|everyone\b|here\b|channel\b|所有人)`).ReplaceAllString(n.text(), "＠$1")
	// Feishu and WeCom have no escapes, so look-alikes stand in for what opens a mention or a link.
	defused := strings.NewReplacer("<", "＜", "](", "] (").Replace(text)
	switch format {
	case "feishu", "lark":
		message := feishuMessage{Type: "text"}
		message.Content.Text = cut(defused, maxText)
		return message, "code"
	case "wecom":
		message := weComMessage{Type: "text"}
		message.Text.Content = cut(defused, maxWeComText)
		return message, "errcode"
	case "slack":
		return slackMessage{Text: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(cut(text, maxText))}, ""
	}
	if n.Answer != nil {
		n.Answer = new(cut(*n.Answer, maxAnswer))
	}
	return n, ""
}

func cut(text string, limit int) string {
	const mark = "\n[cut short]"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}
