package api

import (
	"context"
	"fmt"
	"net/http"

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
	mux.Handle(grpchealth.NewHandler(readiness(ready)))
}

type readiness func() bool

func (ready readiness) Check(context.Context, *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	response := &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}
	if ready() {
		response.Status = grpchealth.StatusServing
	}
	return response, nil
}
