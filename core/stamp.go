package core

// A Stamp changes whenever a file is written or replaced. Times are Unix nanoseconds.
type Stamp struct {
	Inode             uint64
	Modified, Changed int64 // a program can set the first back, but not the second
}
