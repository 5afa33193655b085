package llm_test

import (
	"bytes"
	"image"
	"image/png"
	"testing"

	"dshkit/core/llm"
)

func TestAnImageThatDeepSeekWouldRefuseIsNeverSent(t *testing.T) {
	for size, fits := range map[image.Point]bool{{8192, 1}: true, {8193, 1}: false, {1, 8193}: false} {
		var file bytes.Buffer
		if err := png.Encode(&file, image.NewGray(image.Rectangle{Max: size})); err != nil {
			t.Fatal(err)
		}
		if _, err := llm.ParseImage(file.Bytes()); (err == nil) != fits {
			t.Errorf("%v: %v", size, err)
		}
	}
}
