package commands

import (
	"context"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/gitexec"
	"dshkit/core/llm"
)

// The attachments of one task are bounded together.
const (
	maxAttached       = 2 << 20 // of text
	maxAttachedImages = 20 << 20
)

func attachFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "attach", Usage: "give the model the text or image in `FILE`, or in stdin for -; can be repeated"}
}

func readAttachments(ctx context.Context, in *invocation) ([]agent.Attachment, error) {
	var attachments []agent.Attachment
	room, imageRoom, seen := maxAttached, maxAttachedImages, map[string]bool{}
	for _, given := range in.flags.StringSlice("attach") {
		if seen[given] {
			continue
		}
		seen[given] = true
		data, err := in.read(ctx, "the attachment", given, llm.MaxImageBytes)
		if core.HasCode(err, core.TooLarge) {
			return nil, core.AsError(err).WithHint("scale an image down; put a text in the workspace, and name it in the task")
		} else if err != nil {
			return nil, err
		}
		name := attachmentName(in, given)
		if image, err := parseAttachedImage(name, data, imageRoom); err != nil {
			return nil, err
		} else if image != nil {
			imageRoom -= len(data)
			attachments = append(attachments, agent.Attachment{Name: name, Text: image.String() + "\n", Image: image})
			continue
		}
		if room -= len(data); room < 0 {
			return nil, core.Errorf(core.TooLarge, "with %s, the attachments are larger than %d MiB", name, maxAttached>>20).
				WithHint("put it in the workspace and name it in the task, so that the model reads the parts it needs")
		}
		text := core.DecodeText(data)
		if strings.ContainsRune(text, 0) || !utf8.Valid(data) && strings.ContainsRune(text, utf8.RuneError) {
			return nil, core.Errorf(core.Usage, "cannot attach %s, which is not UTF-8 or UTF-16 text", name).WithHint("attach text saved as UTF-8, or a PNG, JPEG, GIF or WebP image")
		}
		if strings.TrimSpace(text) == "" { // the model would answer as if it had seen something
			return nil, core.Errorf(core.Usage, "cannot attach %s, which is empty", name).WithHint("check the command that wrote it, or leave it out")
		}
		attachments = append(attachments, agent.Attachment{Name: name, Text: withFinalNewline(text)})
	}
	return attachments, nil
}

// parseAttachedImage returns nil for what is no image.
func parseAttachedImage(name string, data []byte, room int) (*llm.Image, error) {
	image, err := llm.ParseImage(data)
	switch {
	case err != nil:
		return nil, core.Errorf(core.Usage, "cannot attach %s: %w", name, err).WithHint("save it again, or scale it down")
	case image != nil && len(data) > room:
		return nil, core.Errorf(core.TooLarge, "with %s, the images are larger than %d MiB", name, maxAttachedImages>>20).WithHint("scale them down")
	}
	return image, nil
}

// attachmentName is the same on every machine.
func attachmentName(in *invocation, given string) string {
	if given == "-" {
		return "stdin"
	}
	name, err := filepath.Rel(in.dir, in.path(given))
	if err != nil || !filepath.IsLocal(name) {
		return filepath.Base(given)
	}
	return filepath.ToSlash(name)
}

// attachDiff adds the uncommitted changes. Nobody has picked those files, so their secrets are taken out.
func (p *runPlan) attachDiff(ctx context.Context, in *invocation) error {
	if !in.flags.Bool("attach-diff") {
		return nil
	}
	repo, err := gitexec.Open(ctx, in.dir, in.env.Vars)
	if err != nil {
		return err
	}
	diff, err := repo.Uncommitted(ctx, p.task.Outputs)
	size := len(diff)
	for _, attached := range p.task.Spec.Attachments {
		size += len(attached.Text)
	}
	switch {
	case err != nil:
		return err
	case len(diff) == 0:
		return core.Errorf(core.NotFound, "there are no uncommitted changes to attach").WithHint("for commits: git diff BASE | dshkit run TASK --attach -")
	case size > maxAttached:
		return core.Errorf(core.TooLarge, "with the uncommitted changes, the attachments are larger than %d MiB", maxAttached>>20).
			WithHint("have git ignore what is generated, or attach a part: git diff PATH | dshkit run TASK --attach -")
	}
	text := p.task.Redactor().Text(core.DecodeText(diff))
	p.task.Spec.Attachments = append(p.task.Spec.Attachments, agent.Attachment{Name: "uncommitted changes", Text: text})
	return nil
}
