package agent

import "golang.org/x/sys/unix"

// On macOS this clock goes on while the machine sleeps.
const leaseClock = unix.CLOCK_MONOTONIC_RAW
