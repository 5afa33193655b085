package session

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/llm"
)

const (
	blockImage    = "image"
	mediaFolder   = "media" // in a session's folder, so that its images go when it does
	imageIDPrefix = "sha256:"
)

// imageRef is what a log holds of an image.
type imageRef struct {
	ID        string `json:"attachmentId"`
	MediaType string `json:"mediaType"`
	Bytes     int    `json:"bytes"`
	Width     int    `json:"width"`
	Height    int    `json:"height"`
}

func imageBlock(image *llm.Image) block {
	ref := imageRef{imageIDPrefix + image.Digest(), image.MediaType, len(image.Data), image.Width, image.Height}
	encoded, _ := json.Marshal(ref, core.LenientJSON()) // it has only strings and numbers
	return block{Type: blockImage, Attachment: encoded}
}

// saveImages puts the images of messages beside the log at path.
func saveImages(path string, messages ...llm.Message) error {
	folder := filepath.Join(filepath.Dir(path), mediaFolder)
	for _, message := range messages {
		for _, image := range message.Images {
			if err := os.MkdirAll(folder, core.PrivateDir); err != nil {
				return err
			}
			if err := core.WriteFile(filepath.Join(folder, image.Digest()), core.PrivateFile, image.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

// restoreImages gives a user's message its images back. One that is gone keeps its stand-in.
func restoreImages(message *llm.Message, blocks []block, path string) {
	for _, part := range blocks {
		if part.Type != blockImage || message.Role != llm.User {
			continue
		}
		var ref imageRef
		_ = json.Unmarshal(part.Attachment, &ref, core.LenientJSON()) // a damaged one names no image
		if image := ref.load(filepath.Dir(path)); image != nil {
			message.Images = append(message.Images, image)
			message.Text = strings.Replace(message.Text, Attachment{Kind: blockImage}.StandIn(), "", 1)
		}
	}
}

// load looks in the session's folder, then in the store of the dsh home that it may lie in.
func (ref imageRef) load(folder string) *llm.Image {
	digest := strings.TrimPrefix(ref.ID, imageIDPrefix)
	if len(digest) != 64 || strings.Trim(digest, "0123456789abcdef") != "" {
		return nil
	}
	for _, store := range []string{mediaFolder, "../../../attachments/v1/objects/" + digest[:2]} {
		path := filepath.Join(folder, store, digest)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > llm.MaxImageBytes {
			continue
		}
		data, _ := os.ReadFile(path) // what cannot be read has another digest
		if image := (&llm.Image{MediaType: ref.MediaType, Width: ref.Width, Height: ref.Height, Data: data}); image.Digest() == digest {
			return image
		}
	}
	return nil
}
