package tools

import (
	"context"
	"fmt"
	"io"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// ReadImage names the tool that shows the model an image.
const ReadImage = "read_image"

type imageArgs struct {
	FilePath string `json:"file_path"`
}

func (b *Box) imageTools() []tool {
	if !b.cfg.Images {
		return nil
	}
	return []tool{{
		name: ReadImage, run: taking(b.readImage), description: "Look at an image file.",
		schema: `{"type":"object","properties":{"file_path":{"type":"string"}},"required":["file_path"]}`,
	}}
}

func (b *Box) readImage(_ context.Context, args imageArgs) (agent.Output, error) {
	at := b.locate(args.FilePath)
	image, err := loadImage(at.real)
	if err != nil {
		return agent.Output{}, cannot("read", at.name, err)
	}
	text := fmt.Sprintf("<path>%s</path>\n<type>image</type>\n<content>\n%s\n</content>", at.name, image)
	return agent.Output{Text: text, Image: image, Path: b.relative(at.real), Private: b.private(at.real)}, nil
}

func loadImage(path string) (*llm.Image, error) {
	file, info, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > llm.MaxImageBytes {
		return nil, fail(tooLarge, "it is larger than %d MiB; make a smaller copy", llm.MaxImageBytes>>20)
	}
	data, err := io.ReadAll(io.LimitReader(file, info.Size()))
	if err != nil {
		return nil, err
	}
	image, err := llm.ParseImage(data)
	if image == nil && err == nil {
		err = fail(invalidArgs, "it is not a PNG, JPEG, GIF or WebP image")
	}
	return image, err
}
