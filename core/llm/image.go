package llm

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"

	"golang.org/x/image/webp"
)

// MaxImageBytes bounds one image.
const MaxImageBytes = 8 << 20

// maxSide is DeepSeek's limit, in pixels. It would refuse every later request of the conversation too.
const maxSide = 8192

// Image is a picture in a user's message. Its Data never changes.
type Image struct {
	MediaType string `json:"mediaType"`
	Width     int    `json:"width"`
	Height    int    `json:"height"`
	Data      []byte `json:"base64"`
}

// ParseImage tells a PNG, JPEG, GIF or WebP image by its content. For anything else it returns nil and no error.
func ParseImage(data []byte) (*Image, error) {
	mediaType := http.DetectContentType(data)
	measure := map[string]func(io.Reader) (image.Config, error){
		"image/png": png.DecodeConfig, "image/jpeg": jpeg.DecodeConfig, "image/gif": gif.DecodeConfig, "image/webp": webp.DecodeConfig,
	}[mediaType]
	if measure == nil {
		return nil, nil
	}
	size, err := measure(bytes.NewReader(data))
	if max(size.Width, size.Height) > maxSide {
		return nil, fmt.Errorf("it has %dx%d pixels, and a side may have %d; make a smaller copy", size.Width, size.Height, maxSide)
	}
	// A server would refuse a torn image in every later request too. The WebP decoder knows no animations.
	if err == nil && mediaType != "image/webp" {
		_, _, err = image.Decode(bytes.NewReader(data))
	}
	if err != nil {
		return nil, fmt.Errorf("it is a damaged image: %w", err)
	}
	return &Image{MediaType: mediaType, Width: size.Width, Height: size.Height, Data: data}, nil
}

// Digest is the SHA-256 of the image, in hex.
func (i *Image) Digest() string { return fmt.Sprintf("%x", sha256.Sum256(i.Data)) }

// String sums the image up, as in "image/png, 640x480".
func (i *Image) String() string { return fmt.Sprintf("%s, %dx%d", i.MediaType, i.Width, i.Height) }

// chatImageMessage is a user's message on Chat Completions, with its content in parts.
type chatImageMessage struct {
	Role    Role       `json:"role"`
	Content []chatPart `json:"content"`
}

type chatPart struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitzero"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
}

func toChatImageMessage(message Message) chatImageMessage {
	parts := []chatPart{{Type: "text", Text: sendableText(message)}}
	for _, image := range message.Images {
		part := chatPart{Type: "image_url"}
		part.Image.URL = "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		parts = append(parts, part)
	}
	return chatImageMessage{message.Role, parts}
}

// imageSource is the content of an image block on Messages.
type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}
