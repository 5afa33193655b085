package headless

import (
	"context"
	"fmt"
	"slices"

	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/headless/tools"
)

// What DeepSeek takes in one request. It would refuse every later request of the session too.
const (
	maxImageBytes = 30 << 20 // 40 MiB in base64, of a body of 48
	maxImages     = 600
	fewImages     = 14 // with more, none may be large
	largeSide     = 4096
)

// fittingImages puts a note in the place of each image that cannot be sent:
// all for a model that cannot see, and else the oldest of too many.
func fittingImages(model llm.Model, spec agent.Spec) llm.Model {
	notes := map[*llm.Image]string{} // a note holds a digest
	return llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		excess := excessImages(request.Messages, isBlind(spec))
		if excess > 0 {
			request.Messages = slices.Clone(request.Messages)
		}
		for i := 0; excess > 0; i++ {
			message := &request.Messages[i]
			for ; excess > 0 && len(message.Images) > 0; excess-- {
				image := message.Images[0]
				if notes[image] == "" {
					notes[image] = noteOn(image, spec)
				}
				message.Text, message.Images = message.Text+notes[image], message.Images[1:]
			}
			if len(message.Images) == 0 {
				message.Images = nil
			}
		}
		return model.Complete(ctx, request)
	})
}

// excessImages counts the oldest images that must be left out.
func excessImages(messages []llm.Message, blind bool) int {
	var images []*llm.Image
	for i := range messages {
		images = append(images, messages[i].Images...)
	}
	bytes, anyLarge := 0, false
	for i, image := range slices.Backward(images) {
		bytes, anyLarge = bytes+len(image.Data), anyLarge || max(image.Width, image.Height) > largeSide
		if count := len(images) - i; blind || bytes > maxImageBytes || count > maxImages || anyLarge && count > fewImages {
			return i + 1
		}
	}
	return 0
}

func noteOn(image *llm.Image, spec agent.Spec) string {
	switch {
	case !isBlind(spec):
		return "\n[an image that was dropped to make room]"
	case !canLook(spec):
		return "\n[an image that you cannot see]"
	}
	return fmt.Sprintf("\n[an image: to see it, call %s with the file_path %s]", tools.ReadImage, handleOf(image))
}
