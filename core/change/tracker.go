package change

// Tracker follows the files of one run.
type Tracker struct{}
