package wire

import (
	"google.golang.org/protobuf/proto"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// Warm has the protobuf library prepare the messages of a seam's first command, which takes milliseconds.
// A plugin calls it once it is configured, while the host is still resolving that command's policy.
func Warm(seam sdk.Seam) {
	if seam == sdk.SeamShell {
		warm(&pb.RunRequest{}, &pb.RunStart{})
	}
	if seam == sdk.SeamShell || seam == sdk.SeamSandbox {
		warm(&pb.Policy{}, &pb.Rule{}, &pb.Network{}, &pb.GitFolder{}, &pb.Limits{})
		warm(&pb.ConfineRequest{}, &pb.ConfineResponse{}, &pb.FailureRule{}, &pb.Descriptor{})
	}
	if seam == sdk.SeamShell {
		warm(&pb.RunResponse{}, &pb.RunStarted{}, &pb.Report{}, &pb.RunFinished{})
	}
}

// WarmHost is [Warm] for a host that is about to start its plugins.
func WarmHost() {
	warm(&pb.DescribeRequest{}, &pb.DescribeResponse{}, &pb.Requirement{}, &pb.Schema{}, &pb.Attribute{}, &pb.ConfigureRequest{}, &pb.ConfigureResponse{})
	Warm(sdk.SeamShell)
}

// warm prepares each message's own type, and not those of its fields.
func warm(messages ...proto.Message) {
	for _, m := range messages {
		proto.Size(m)
	}
}
