package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"syscall"
)

// The benchmark lays this file over cmd/gridjob to profile it. SIGUSR1 begins a
// CPU profile, and the next ends it and writes a heap profile. The files go
// beside the binary, since a worker's supervisor inherits no variable of ours.
func init() {
	toggles := make(chan os.Signal, 2)
	signal.Notify(toggles, syscall.SIGUSR1)
	go func() {
		<-toggles
		if err := profileUntil(toggles, os.Args[0]+"."+os.Args[1]); err != nil {
			fmt.Fprintln(os.Stderr, "profiling:", err)
		}
	}()
}

func profileUntil(end <-chan os.Signal, name string) error {
	cpu, err := os.Create(name + ".cpu.prof")
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return err
	}
	<-end
	pprof.StopCPUProfile()
	heap, err := os.Create(name + ".partial")
	if err != nil {
		return err
	}
	runtime.GC()
	return errors.Join(cpu.Close(), pprof.WriteHeapProfile(heap), heap.Close(), os.Rename(heap.Name(), name+".heap.prof"))
}
