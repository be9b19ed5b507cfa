package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	connectv1 "connectrpc.com/connect"
	"connectrpc.com/connect/v2"
	"connectrpc.com/vanguard"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/gridjob/gridjob/internal/gen/pb/pbconnect"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/refusal"
	"github.com/gridjob/gridjob/internal/suggest"
)

// newREST returns the routes that the protobuf annotations declare, in front of rpc.
func newREST(rpc http.Handler) (http.Handler, error) {
	var services []*vanguard.Service
	for _, name := range []string{pbconnect.RunServiceName, pbconnect.JobServiceName, pbconnect.WorkerServiceName} {
		services = append(services, vanguard.NewService(name, rpc))
	}
	transcoder, err := vanguard.NewTranscoder(services,
		vanguard.WithCodec(func(vanguard.TypeResolver) vanguard.Codec {
			return restCodec{vanguard.JSONCodec{MarshalOptions: jsonOut}}
		}),
		vanguard.WithDefaultServiceOptions(
			vanguard.WithTargetProtocols(vanguard.ProtocolConnect), vanguard.WithTargetCodecs(vanguard.CodecProto), vanguard.WithNoTargetCompression(),
			vanguard.WithMaxMessageBufferBytes(limit.Request),
			// The transcoder would answer 500; checkQuery refuses them properly.
			vanguard.WithRESTUnmarshalOptions(vanguard.RESTUnmarshalOptions{DiscardUnknownQueryParams: true}),
		),
		vanguard.WithUnknownHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			writeRESTError(w, http.StatusNotFound, connect.CodeNotFound, fmt.Sprintf("no route %s %.200s; /openapi.json lists them", r.Method, r.URL.Path))
		})),
	)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Every body is JSON, whatever `curl -d` calls it.
		r.Header.Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		transcoder.ServeHTTP(w, r)
	}), err
}

// restCodec refuses unknown fields, and blames the client for what it cannot read.
type restCodec struct{ vanguard.JSONCodec }

func (c restCodec) Unmarshal(data []byte, m proto.Message) error {
	return badBody(c.JSONCodec.Unmarshal(data, m))
}

func (c restCodec) UnmarshalField(data []byte, m proto.Message, field protoreflect.FieldDescriptor) error {
	return badBody(c.JSONCodec.UnmarshalField(data, m, field))
}

func badBody(err error) error {
	if err == nil {
		return nil
	}
	return connectv1.NewError(connectv1.CodeInvalidArgument, fmt.Errorf("the request's JSON: %w", err))
}

// checkQuery refuses a query parameter that the request has no field for, since
// a filter that was silently dropped would give a wrong answer.
func checkQuery(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		for name := range callerOf(ctx).query {
			fields := spec.Schema.(protoreflect.MethodDescriptor).Input().Fields()
			if fields.ByTextName(name) != nil || fields.ByJSONName(name) != nil {
				continue
			}
			known := make([]string, fields.Len())
			for i := range known {
				known[i] = fields.Get(i).TextName()
			}
			return refusal.Invalid.Errorf("unknown query parameter %.64q%s", name, suggest.Hint(name, known))
		}
		return next(ctx, spec, stream)
	}
}

// writeRESTError writes a google.rpc.Status, as the transcoder does.
func writeRESTError(w http.ResponseWriter, status int, code connect.Code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // the client has gone
		Code    uint32 `json:"code"`
		Message string `json:"message"`
	}{uint32(code), message})
}
