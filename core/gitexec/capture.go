package gitexec

import "slices"

const maxOutput = 1 << 30

// A capture collects one of git's streams in bounded memory. See Call.Ends.
type capture struct {
	ends    int
	tooMuch func()

	head, tail []byte
	over       bool
}

func (c *capture) Write(data []byte) (int, error) {
	switch {
	case c.ends > 0:
		room := min(c.ends-len(c.head), len(data))
		c.head, c.tail = append(c.head, data[:room]...), append(c.tail, data[room:]...)
		if len(c.tail) > 2*c.ends {
			c.tail = slices.Delete(c.tail, 0, len(c.tail)-c.ends)
		}
	case c.over || len(c.head)+len(data) > maxOutput:
		c.over = true
		c.tooMuch()
	default:
		if len(data) > cap(c.head)-len(c.head) {
			c.head = slices.Grow(c.head, min(len(c.head)+len(data), maxOutput-len(c.head))) // append alone grows by quarters
		}
		c.head = append(c.head, data...)
	}
	return len(data), nil
}

func (c *capture) bytes() []byte { return append(c.head, c.tail[max(len(c.tail)-c.ends, 0):]...) }
