package session

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	frameMagic = "\x28\xb5\x2f\xfd"
	maxBlock   = 128 << 10
)

var errBadFrame = errors.New("not a Zstandard frame")

// One decoder serves every log: making one costs more than reading a small file.
var frameDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxLine)) // the options are valid
	return decoder
})

// frameReader yields the text of a compressed log frame by frame. It knows where
// frames end, so it can step over a damaged one and say where a torn one begins.
type frameReader struct {
	input *window
	log   *Reader

	offset   int64  // of the next frame; in the end, where the whole frames stop
	salvaged []byte // the complete lines of a torn last frame
	failures int
	wasted   int // bytes decoded from frames that then proved damaged
	skipping bool
}

// next returns the text of a frame, which is valid until the next call.
func (f *frameReader) next() ([]byte, error) {
	for ; ; f.input.fill() {
		if size, text, err := f.split(f.input.pending(), errors.Is(f.input.err, io.EOF)); size > 0 || err != nil {
			f.input.take(size)
			return text, err
		}
		if f.input.err != nil {
			return nil, f.input.err
		}
	}
}

// split decodes the frame that data begins with, and says how long it is: 0 if it needs more data.
func (f *frameReader) split(data []byte, atEOF bool) (int, []byte, error) {
	if len(data) == 0 {
		return 0, nil, nil
	}
	size, capacity, err := measureFrame(data)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		if !atEOF {
			return 0, nil, nil
		}
		if !frameFollows(data) {
			return len(data), f.salvage(data, capacity), nil
		}
	}
	var text []byte
	if err == nil {
		text, err = f.decode(data[:size], capacity)
	}
	switch {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return 0, nil, errLongLine
	case err != nil:
		if f.wasted += len(text); f.wasted > maxLine {
			return 0, nil, errHopeless
		}
		return f.skip(data, atEOF, err)
	}
	f.offset += int64(size)
	f.skipping = false
	return size, text, nil
}

// decode makes room at once: growing a buffer up to the limit would take four times the memory.
func (f *frameReader) decode(frame []byte, capacity uint64) ([]byte, error) {
	buffers := f.log.buffers
	if room := int(min(capacity, maxLine)) + maxBlock; cap(buffers.frame) < room {
		f.log.willHold(room)
		buffers.frame = make([]byte, 0, room)
	}
	return frameDecoder().DecodeAll(frame, buffers.frame)
}

// skip steps over damage, to where the next frame may begin.
func (f *frameReader) skip(data []byte, atEOF bool, cause error) (int, []byte, error) {
	size := nextMagic(data)
	if size == len(data) && !atEOF {
		return 0, nil, nil
	}
	if f.failures++; f.failures > maxProblems {
		return 0, nil, errHopeless
	}
	if !f.skipping {
		f.log.reportAhead(Problem{What: fmt.Sprintf("the frame at byte %d is damaged (%v)", f.offset, cause)})
	}
	f.offset += int64(size)
	f.skipping = true
	return size, nil, nil
}

// salvage returns the complete lines of a frame that the file ends in.
func (f *frameReader) salvage(torn []byte, capacity uint64) []byte {
	f.log.reportAhead(Problem{What: fmt.Sprintf("the frame at byte %d is cut short", f.offset), Torn: true})
	text, _ := f.decode(torn, capacity) // it fails, with the whole blocks decoded
	f.salvaged = bytes.Clone(text[:bytes.LastIndexByte(text, '\n')+1])
	return f.salvaged
}

// frameFollows tells a damaged length, which also points past the end, from a torn frame.
func frameFollows(data []byte) bool {
	_, _, err := measureFrame(data[nextMagic(data):])
	return err == nil
}

// nextMagic finds the first frame magic after the start of data, or else its end.
func nextMagic(data []byte) int {
	if i := bytes.Index(data[1:], []byte(frameMagic)); i >= 0 {
		return i + 1
	}
	return len(data)
}

// measureFrame walks the blocks of the frame that data begins with (RFC 8878, 3.1.1), for its size
// and the most that it can decode to. The error is io.ErrUnexpectedEOF if data stops first.
func measureFrame(data []byte) (size int, capacity uint64, err error) {
	const blockHeaderSize, checksumSize, runLengthBlock = 3, 4, 1

	// A power cut can leave zeros where a frame was being appended.
	if len(bytes.TrimLeft(data, "\x00")) == 0 {
		return 0, capacity, io.ErrUnexpectedEOF
	}
	var header zstd.Header
	if err := header.Decode(data); err != nil {
		return 0, capacity, err
	}
	if header.Skippable {
		return 0, capacity, errBadFrame
	}
	size = header.HeaderSize
	for last := false; !last; capacity += maxBlock {
		if len(data) < size+blockHeaderSize {
			return 0, capacity, io.ErrUnexpectedEOF
		}
		bits := int(data[size]) | int(data[size+1])<<8 | int(data[size+2])<<16
		length := bits >> 3
		if length > maxBlock {
			return 0, capacity, errBadFrame
		}
		if bits>>1&3 == runLengthBlock {
			length = 1
		}
		size, last = size+blockHeaderSize+length, bits&1 == 1
	}
	if header.HasCheckSum {
		size += checksumSize
	}
	switch {
	case header.FrameContentSize > capacity:
		return 0, capacity, errBadFrame
	case size > len(data):
		return 0, capacity, io.ErrUnexpectedEOF
	}
	return size, capacity, nil
}
