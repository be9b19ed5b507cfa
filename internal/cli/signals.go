package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// interruption is the cause of a context that a signal ended.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return i.signal.String() }

// interruptedStatus returns the exit status for the signal that ended ctx.
func interruptedStatus(ctx context.Context) int {
	if i, ok := errors.AsType[interruption](context.Cause(ctx)); ok {
		return exitSignal + int(i.signal)
	}
	return exitFailed
}

// watchSignals returns a context that ends at the first SIGINT, SIGTERM or one
// of the extra signals, and another that ends at the second. After that, or
// after release, signals have their usual effect.
func watchSignals(parent context.Context, extra ...os.Signal) (first, second context.Context, release func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, append(extra, syscall.SIGINT, syscall.SIGTERM)...)
	second, endSecond := context.WithCancelCause(parent)
	first, endFirst := context.WithCancelCause(second)
	go func() {
		defer signal.Stop(signals)
		for _, end := range []context.CancelCauseFunc{endFirst, endSecond} {
			select {
			case s := <-signals:
				number, _ := s.(syscall.Signal) // every signal that is delivered is one
				end(interruption{number})
			case <-second.Done():
				return
			}
		}
	}()
	return first, second, func() { endSecond(nil) }
}

// watchForDrain returns the contexts of a server or a worker: stop ends at the
// first signal, and kill at the second or once the drain has timed out.
func watchForDrain(parent context.Context, timeout durationValue, log *slog.Logger) (stop, kill context.Context, release func()) {
	stop, kill, release = watchSignals(parent)
	go func() {
		if <-stop.Done(); kill.Err() != nil {
			return
		}
		log.Info("stopping once running work has finished; a second signal kills it")
		if !timeout.given {
			return
		}
		select {
		case <-time.After(time.Duration(timeout.Duration)):
			log.Warn("killing what still runs, since the drain timeout has passed", "drain_timeout", timeout.String())
			release()
		case <-kill.Done():
		}
	}()
	return stop, kill, release
}
