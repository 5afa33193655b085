// Govcr is the peer of the proxy benchmark, in a module of its own to keep go-vcr out of dshkit's.
// It posts each line of REQUESTS to URL through go-vcr: govcr record|replay CASSETTE URL REQUESTS
package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"gopkg.in/dnaeon/go-vcr.v4/pkg/recorder"
)

func main() {
	mode := recorder.ModeReplayOnly
	if os.Args[1] == "record" {
		mode = recorder.ModeRecordOnly
	}
	vcr, err := recorder.New(os.Args[2], recorder.WithMode(mode), recorder.WithSkipRequestLatency(true))
	if err == nil {
		err = errors.Join(post(vcr.GetDefaultClient(), os.Args[3], os.Args[4]), vcr.Stop())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func post(client *http.Client, url, requests string) error {
	file, err := os.Open(requests)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		answer, err := client.Post(url, "application/json", bytes.NewReader(lines.Bytes()))
		if err != nil {
			return err
		}
		size, err := io.Copy(io.Discard, answer.Body)
		if answer.Body.Close(); err != nil || size < 4000 {
			return fmt.Errorf("an answer has %d bytes (%v)", size, err)
		}
	}
	return lines.Err()
}
