package headless

import (
	"context"
	"slices"
	"strings"
	"testing"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

func TestOnlyTheOldestOfTooManyImagesAreLeftOut(t *testing.T) {
	small, heavy, wide := &llm.Image{}, &llm.Image{Data: make([]byte, 8<<20)}, &llm.Image{Width: 5000}
	for name, c := range map[string]struct {
		images []*llm.Image
		sent   int
	}{
		"few":   {[]*llm.Image{wide, heavy, small}, 3},
		"heavy": {slices.Repeat([]*llm.Image{heavy}, 5), 3},
		"many":  {slices.Repeat([]*llm.Image{small}, 601), 600},
		"wide":  {slices.Repeat([]*llm.Image{small, wide}, 10), 14},
	} {
		var history []llm.Message
		for pair := range slices.Chunk(c.images, 2) {
			history = append(history, llm.Message{Role: llm.User, Images: pair})
		}
		var sent []*llm.Image
		notes := 0
		model := fittingImages(llm.ModelFunc(func(_ context.Context, request llm.Request) (llm.Reply, error) {
			for _, message := range request.Messages {
				sent, notes = append(sent, message.Images...), notes+strings.Count(message.Text, "dropped")
			}
			return llm.Reply{}, nil
		}), agent.Spec{Model: "deepseek-flash"})
		_, err := model.Complete(t.Context(), llm.Request{Messages: history})
		if dropped := len(c.images) - c.sent; err != nil || !slices.Equal(sent, c.images[dropped:]) || notes != dropped || len(history[0].Images) != 2 {
			t.Errorf("%s: %d images and %d notes were sent, want %d and %d; %v", name, len(sent), notes, c.sent, dropped, err)
		}
	}
}
