package testbed

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
)

// ReserveAddress returns a free loopback HOST:PORT that a server can listen on.
// On Linux the port stays bound until Close, so that nothing else is given it
// while its server is down, and connections to it are refused meanwhile.
func (b *Bed) ReserveAddress() (string, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return "", fmt.Errorf("reserving a port: %w", err)
	}
	if runtime.GOOS == "linux" {
		b.onClose(func() error { return syscall.Close(fd) })
	} else {
		defer syscall.Close(fd)
	}
	reuseErr := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	bindErr := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	bound, err := syscall.Getsockname(fd)
	if err := errors.Join(reuseErr, bindErr, err); err != nil {
		return "", fmt.Errorf("reserving a port: %w", err)
	}
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port), nil
}
