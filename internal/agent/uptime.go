package agent

import (
	"time"

	"golang.org/x/sys/unix"
)

// Uptime is a reading of the clock that leases run on. Every process of a
// machine shares it, nobody can set it, and it counts time spent suspended.
type Uptime time.Duration

// Now reads the lease clock.
func Now() Uptime {
	var ts unix.Timespec
	if err := unix.ClockGettime(leaseClock, &ts); err != nil {
		panic("reading the lease clock: " + err.Error())
	}
	return Uptime(ts.Nano())
}
