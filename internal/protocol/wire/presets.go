package wire

import (
	"context"

	"google.golang.org/grpc"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// Presets returns the peer's presets seam.
func (c *Client) Presets() sdk.Presets { return presetsClient{c, pb.NewPresetsServiceClient(c.Conn)} }

type presetsClient struct {
	client *Client
	rpc    pb.PresetsServiceClient
}

func (p presetsClient) decode(encoded *pb.Preset) (sdk.Preset, error) {
	preset := sdk.Preset{Name: encoded.GetName(), Mode: modes.decode(encoded.GetMode()), Approval: approvalPolicies.decode(encoded.GetApproval())}
	if preset.Name == "" || preset.Mode == "" || preset.Approval == "" {
		return sdk.Preset{}, p.client.violation("it returned a preset with no name, an unknown mode or an unknown approval policy")
	}
	return preset, nil
}

func (p presetsClient) List(ctx context.Context) ([]sdk.Preset, error) {
	resp, err := call(ctx, p.client, p.rpc.List, &pb.ListRequest{})
	if err != nil {
		return nil, err
	}
	presets := make([]sdk.Preset, len(resp.GetPresets()))
	for i, encoded := range resp.GetPresets() {
		if presets[i], err = p.decode(encoded); err != nil {
			return nil, err
		}
	}
	return presets, nil
}

func (p presetsClient) Resolve(ctx context.Context, name string) (sdk.Preset, error) {
	resp, err := call(ctx, p.client, p.rpc.Resolve, &pb.ResolveRequest{Name: text(name)})
	if err != nil {
		return sdk.Preset{}, err
	}
	return p.decode(resp.GetPreset())
}

func (p presetsClient) Match(ctx context.Context, mode sdk.Mode, approval sdk.ApprovalPolicy) (string, error) {
	resp, err := call(ctx, p.client, p.rpc.Match, &pb.MatchRequest{Mode: modes.encode(mode), Approval: approvalPolicies.encode(approval)})
	if err == nil && resp.GetName() == "" {
		err = p.client.violation("it returned an empty preset name for a mode and an approval policy")
	}
	return resp.GetName(), err
}

// RegisterPresets serves the presets seam.
func RegisterPresets(server *grpc.Server, provider Provider[sdk.Presets]) {
	pb.RegisterPresetsServiceServer(server, presetsServer{provider: provider})
}

type presetsServer struct {
	pb.UnimplementedPresetsServiceServer
	provider Provider[sdk.Presets]
}

func encodePreset(p sdk.Preset) *pb.Preset {
	return &pb.Preset{Name: text(p.Name), Mode: modes.encode(p.Mode), Approval: approvalPolicies.encode(p.Approval)}
}

func (s presetsServer) List(ctx context.Context, _ *pb.ListRequest) (*pb.ListResponse, error) {
	presets, err := s.provider()
	if err != nil {
		return &pb.ListResponse{Error: encodeError(err)}, nil
	}
	list, err := presets.List(ctx)
	return &pb.ListResponse{Error: encodeError(err), Presets: each(list, encodePreset)}, nil
}

func (s presetsServer) Resolve(ctx context.Context, req *pb.ResolveRequest) (*pb.ResolveResponse, error) {
	presets, err := s.provider()
	if err != nil {
		return &pb.ResolveResponse{Error: encodeError(err)}, nil
	}
	preset, err := presets.Resolve(ctx, req.GetName())
	return &pb.ResolveResponse{Error: encodeError(err), Preset: encodePreset(preset)}, nil
}

func (s presetsServer) Match(ctx context.Context, req *pb.MatchRequest) (*pb.MatchResponse, error) {
	mode, approval := modes.decode(req.GetMode()), approvalPolicies.decode(req.GetApproval())
	presets, err := s.provider()
	if err == nil && (mode == "" || approval == "") {
		err = sdk.Errorf(sdk.ErrInvalidArgs, "cannot match an unknown mode or approval policy")
	}
	if err != nil {
		return &pb.MatchResponse{Error: encodeError(err)}, nil
	}
	name, err := presets.Match(ctx, mode, approval)
	return &pb.MatchResponse{Error: encodeError(err), Name: text(name)}, nil
}
