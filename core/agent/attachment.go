package agent

import (
	"fmt"
	"strings"
)

// Attachment is a text that comes with a task, as a draft or as context.
type Attachment struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Message is the task and its attachments, as the model reads them.
// Cassettes hold it as an earlier turn, so its wording is part of their format.
func (s Spec) Message() string {
	var message strings.Builder
	message.WriteString(s.Prompt)
	for _, attached := range s.Attachments {
		fmt.Fprintf(&message, "\n\n<attachment name=%q>\n%s</attachment>", attached.Name, attached.Text)
	}
	return message.String()
}
