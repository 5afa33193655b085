package exchange

import (
	"regexp"
	"strings"
	"sync"
)

// dshSessionHeader marks dsh, which asks for a title beside its first step.
const dshSessionHeader = "X-Deepseek-Harness-Session-Id"

const (
	reminderOpening = "<system-reminder>\n"
	reminderClosing = "\n</system-reminder>"
)

// withoutDshNotices drops what dsh says in the user's name and no other run would repeat:
// private instructions, and notices that come whenever a background job happens to end.
func withoutDshNotices(messages []value) []value {
	kept := messages[:0]
	for _, message := range messages {
		if role := message.Get("role").Text; role != "user" && role != "system" || !message.Get("content").IsSet() || trimDshNotices(message.At("content")) {
			kept = append(kept, message)
		}
	}
	return kept
}

// trimDshNotices takes a text or a list of blocks, and reports false if such notices were all of it.
func trimDshNotices(content *value) bool {
	if content.Kind == '"' {
		whole := content.Text
		if content.Text = sharedInstructions(whole); isJobNotice(whole) {
			return false
		}
		return content.Text != "" || whole == ""
	}
	blocks := content.Items
	content.Items = blocks[:0]
	for _, block := range blocks {
		if block.Get("text").Kind != '"' || trimDshNotices(block.At("text")) {
			content.Items = append(content.Items, block)
		}
	}
	return len(content.Items) > 0 || len(blocks) == 0
}

func isJobNotice(text string) bool {
	return strings.HasPrefix(text, "background job ") && strings.HasSuffix(text, " job_output.")
}

var sectionHeading = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(?:(?:Instructions|Additional instructions|Updated instructions) from|Instructions removed): (.+\.md)\n\n`)
})

// sharedInstructions cuts the files of the user's home, and *.local.md, out of each reminder in text.
func sharedInstructions(text string) string {
	if !strings.Contains(text, reminderOpening) {
		return text
	}
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, reminderOpening)
		reminder, after, closed := strings.Cut(rest, reminderClosing)
		if !closed {
			return out.String() + text
		}
		out.WriteString(before)
		if shared, left := sharedSections(reminder); left {
			out.WriteString(reminderOpening + shared + reminderClosing)
		}
		text = after
	}
}

func sharedSections(reminder string) (shared string, left bool) {
	headings := sectionHeading().FindAllStringSubmatchIndex(reminder, -1)
	if headings == nil {
		return reminder, true
	}
	var sections []string
	for i, heading := range headings {
		end := len(reminder)
		if i+1 < len(headings) {
			end = headings[i+1][0]
		}
		if file := reminder[heading[2]:heading[3]]; !strings.HasPrefix(file, "~/") && !strings.HasPrefix(file, "$DSH_HOME/") && !strings.HasSuffix(file, ".local.md") {
			sections = append(sections, strings.TrimRight(reminder[heading[0]:end], "\n"))
		}
	}
	return reminder[:headings[0][0]] + strings.Join(sections, "\n\n"), sections != nil
}

// ownText matches what a program says in the user's name: reminders, and dsh's facts about the run.
var ownText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)<system-reminder>.*?</system-reminder>|^(?:Current runtime context|Time sampled ).*`)
})

// usersWords is the text of a user's message, less the program's own.
func usersWords(message value) string {
	content := message.Get("content")
	words := ownText().ReplaceAllString(content.Text, "")
	for _, block := range content.Items {
		words += ownText().ReplaceAllString(block.Get("text").Text, "")
	}
	return words
}
