//go:build unix

package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshkit/core/llm/llmtest"
)

// draw saves a PNG image, and returns it as a server would get it.
func (r *rig) draw(name string, width int) llmtest.Image {
	var data bytes.Buffer
	r.must(png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 2))))
	r.write(name, data.String())
	return llmtest.Image{MediaType: "image/png", Data: data.Bytes()}
}

func imagesIn(messages []llmtest.Message) (images []llmtest.Image) {
	for _, message := range messages {
		images = append(images, message.Images...)
	}
	return images
}

func look(path string) llmtest.Call { return call("read_image", "file_path", path) }

func TestImagesSurviveResumeAndReplay(t *testing.T) {
	for _, protocol := range []string{"chat", "messages"} {
		t.Run(protocol, func(t *testing.T) {
			r := newRig(t, step(look("b.png"), look("notes.txt")), done, done, done)
			r.env = append(r.env, "DSHKIT_PROTOCOL="+protocol)
			want := []llmtest.Image{r.draw("a.png", 3), r.draw("b.png", 4)}
			r.write("notes.txt", "words")
			r.run(0, "compare", "--attach", "a.png", "--attach", "notes.txt", "--record", "c.jsonl")
			r.equal("images", imagesIn(r.lastMessages()), want)
			r.contains(r.toolResults()[1], "not a PNG")
			r.suitePasses("c.jsonl", "--live", "read_image")

			r.draw("a.png", 5)
			r.must(os.Remove(r.path("b.png")))
			r.run(0, "again", "--resume", "last")
			r.equal("images after a resume", imagesIn(r.lastMessages()), want)
			r.equal("a stand-in is sent", strings.Contains(r.told(), "not available"), false)
			r.run(0, "again", "--resume", r.run(0, "--replay", "c.jsonl").Get("sessionId").Str)
			r.equal("images after a replay", imagesIn(r.lastMessages()), want)
			r.contains(r.run(1, "compare", "--attach", "a.png", "--attach", "notes.txt", "--replay", "c.jsonl").Get("error.message").Str, "attachment 1")
			r.checkAtRest()
		})
	}
}

func TestVisionModelLooksForATextOnlyOne(t *testing.T) {
	r := newRig(t)
	attached, outside := r.draw("a.png", 3), r.draw("../b.png", 4)
	handle := fmt.Sprintf("attachment:%.6x", sha256.Sum256(attached.Data))
	r.serve(llmtest.Sequence(step(look(handle), look("../b.png")), llmtest.Turn{Text: "A black bar."}, llmtest.Turn{Text: "A private bar."}, done, done))
	r.refuses("takes only text", "what is it", "-m", "deepseek-v4-pro", "--attach", "a.png")

	r.run(0, "what is it", "-m", "deepseek-v4-pro", "--vision-model", "deepseek-flash", "--attach", "a.png", "--record", "c.jsonl")
	requests := r.server.Requests()
	r.equal("images for the vision model", imagesIn(slices.Concat(requests[1].Messages, requests[2].Messages)), []llmtest.Image{attached, outside})
	r.equal("its name", requests[1].Model, "deepseek-flash")
	r.equal("images for the main model", len(imagesIn(r.lastMessages())), 0)
	r.contains(r.told(), handle)
	r.contains(r.toolResults()[0], "A black bar.")
	r.equal("an outside image is described in the cassette", strings.Contains(r.read("c.jsonl"), "A private bar"), false)
	ledgers, _ := filepath.Glob(filepath.Join(r.home, "ledger", "*.jsonl"))
	r.equal("ledgered", strings.Count(r.read("../state/ledger/"+filepath.Base(ledgers[0])), `"deepseek-flash"`), 2)

	r.run(0, "--replay", "c.jsonl")
	r.suitePasses("c.jsonl")
	r.run(0, "again", "--resume", "last", "-m", "deepseek-v4-pro")
	r.contains(r.told(), "an image that you cannot see")
	r.equal("read_image is offered", slices.Contains(r.server.Requests()[4].Tools, "read_image"), false)
	r.checkAtRest()
}

func TestBadImagesAreRefused(t *testing.T) {
	r := newRig(t)
	whole := string(r.draw("a.png", 3).Data)
	r.write("cut.png", whole[:len(whole)-20])
	r.write("huge.png", whole+strings.Repeat("x", 8<<20))
	r.refuses("damaged", "go", "--attach", "cut.png")
	r.refuses("8 MiB", "go", "--attach", "huge.png")
	r.refuses("does nothing", "go", "--vision-model", "deepseek-flash")
	r.equal("requests", len(r.server.Requests()), 0)
}
