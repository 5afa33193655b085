package commands

import "dshkit/git/rewind"

func writeRehearsal(out *stream, r rewind.Rehearsal) {}
