package change

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"dshkit/core"
)

// pack is an append-only file of raw contents, each held once. Entries say
// where theirs is, so a tail torn by a crash is only wasted space. It has one
// writer at a time.
type pack struct {
	file    *os.File
	buffer  *bufio.Writer
	size    int64
	synced  int64
	offsets map[[sha256.Size]byte]int64
}

func openPack(name string) (*pack, error) { return newPack(name, os.O_RDWR|os.O_CREATE, 128<<10) }

// readPack opens one only for get.
func readPack(name string) (*pack, error) { return newPack(name, os.O_RDONLY, 1) }

func newPack(name string, flag, buffer int) (*pack, error) {
	file, err := os.OpenFile(name, flag, core.PrivateFile)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &pack{file: file, buffer: bufio.NewWriterSize(file, buffer), size: size, synced: size, offsets: map[[sha256.Size]byte]int64{}}, nil
}

// put returns the offset of data, which it appends unless it is there already.
func (p *pack) put(hash [sha256.Size]byte, data []byte) (int64, error) {
	offset, held := p.offsets[hash]
	if held {
		return offset, nil
	}
	if _, err := p.buffer.Write(data); err != nil {
		return 0, err
	}
	offset = p.size
	p.offsets[hash] = offset
	p.size += int64(len(data))
	return offset, nil
}

var errDamaged = errors.New("saved content is damaged")

func (p *pack) get(e entry) ([]byte, error) {
	if err := p.buffer.Flush(); err != nil {
		return nil, err
	}
	if e.size >= 0 && e.size <= p.size {
		data := make([]byte, e.size)
		if _, err := p.file.ReadAt(data, e.offset); err == nil && sha256.Sum256(data) == e.hash {
			return data, nil
		}
	}
	return nil, fmt.Errorf("%s: %w", p.file.Name(), errDamaged)
}

// sync must come before anything durable refers to what was put.
func (p *pack) sync() error {
	if p.synced == p.size {
		return nil
	}
	err := errors.Join(p.buffer.Flush(), p.file.Sync())
	if err == nil {
		p.synced = p.size
	}
	return err
}

func (p *pack) close() error {
	if p == nil {
		return nil
	}
	return p.file.Close()
}
