package change

import "syscall"

// keepAccessTime spares the first read of each file in a fresh checkout a write to its inode.
const keepAccessTime = syscall.O_NOATIME
