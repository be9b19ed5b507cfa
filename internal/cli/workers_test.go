package cli

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/gridjob/gridjob/internal/gen/pb"
)

func TestPrintCapacities(t *testing.T) {
	var out strings.Builder
	(&app{stdout: &stickyWriter{w: &out}}).printCapacities([]*pb.Worker{
		{
			Name: "box", Enforces: []string{"cpu", "memory", "user"}, CpuLoad: wrapperspb.Double(0.25), MemoryLoad: wrapperspb.Double(0.5),
			Resources: map[string]string{"cpu": "8", "gpu": "2", "memory": "24102Mi"}, Reserved: map[string]string{"cpu": "0.5", "memory": "64Mi"},
		},
		{Name: "sdk", Resources: map[string]string{"cpu": "2"}},
		{Name: "triggerer"},
	})
	const want = `
NAME  LOAD                 RESERVED                                ENFORCES         ONLY RESERVES
box   cpu 25%, memory 50%  cpu 0.5/8, gpu 0/2, memory 64Mi/23.5Gi  cpu,memory,user  gpu
sdk   -                    cpu 0/2                                 nothing          cpu
`
	if out.String() != want {
		t.Errorf("got%swant%s", &out, want)
	}
}
