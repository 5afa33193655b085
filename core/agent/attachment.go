package agent

import (
	"fmt"
	"strings"

	"dshkit/core/llm"
)

// Attachment is a text or an image that comes with a task, as a draft or as context.
type Attachment struct {
	Name string `json:"name"`
	Text string `json:"text"`

	Image *llm.Image `json:"image,omitzero"` // Text then sums it up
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

// Images are those of the attachments, in order.
func (s Spec) Images() (images []*llm.Image) {
	for _, attached := range s.Attachments {
		if attached.Image != nil {
			images = append(images, attached.Image)
		}
	}
	return images
}
