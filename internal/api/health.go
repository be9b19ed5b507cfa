package api

import (
	"context"
	"fmt"
	"net/http"

	connectv1 "connectrpc.com/connect"
	"connectrpc.com/grpchealth"
)

// mountHealth adds the open routes. They show no more than whether all is well.
func mountHealth(mux *http.ServeMux, ready func() bool) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "not scheduling; the server's log says why", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	const longestCheck = 4096
	path, check := grpchealth.NewHandler(readiness(ready), connectv1.WithReadMaxBytes(longestCheck))
	mux.Handle(path, forStrangers(check, longestCheck))
}

type readiness func() bool

func (ready readiness) Check(context.Context, *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	response := &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}
	if ready() {
		response.Status = grpchealth.StatusServing
	}
	return response, nil
}
