package llmtest

import (
	"encoding/base64"
	"errors"
	"strings"
)

// Image is a picture as the server got it.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// imageURL is an image in the form of Chat Completions.
type imageURL struct{ Image }

func (u *imageURL) UnmarshalText(url []byte) (err error) {
	mediaType, encoded, ok := strings.Cut(strings.TrimPrefix(string(url), "data:"), ";base64,")
	if !ok {
		return errors.New("an image's URL holds no base64 data")
	}
	u.MediaType = mediaType
	u.Data, err = base64.StdEncoding.DecodeString(encoded)
	return err
}

func (c content) images() (images []Image) {
	for _, b := range c {
		switch b.Type {
		case "image":
			images = append(images, b.Source)
		case "image_url":
			images = append(images, b.ImageURL.URL.Image)
		}
	}
	return images
}
