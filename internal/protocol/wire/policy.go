package wire

import (
	"math"
	"slices"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

func encodePolicy(p sdk.Policy) (*pb.Policy, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	return &pb.Policy{
		Mode: modes.encode(p.Mode),
		Root: []byte(p.Root),
		Rules: each(p.Rules, func(r sdk.Rule) *pb.Rule {
			return &pb.Rule{
				Path: []byte(r.Path), Access: accesses.encode(r.Access), Kind: kinds.encode(r.Kind),
				Source: text(r.Source), Vital: r.Vital,
			}
		}),
		Devices: toBytes(p.Devices),
		Network: &pb.Network{
			Mode:          networkModes.encode(p.Network.Mode),
			AllowHosts:    each(p.Network.AllowHosts, text),
			AllowPorts:    each(p.Network.AllowPorts, func(port uint16) uint32 { return uint32(port) }),
			PublishPorts:  each(p.Network.PublishPorts, func(port uint16) uint32 { return uint32(port) }),
			AllowSockets:  toBytes(p.Network.AllowSockets),
			ClosedSockets: toBytes(p.Network.ClosedSockets),

			ClosedAbstractSockets: toBytes(p.Network.ClosedAbstractSockets),
			ClosedSocketPatterns:  toBytes(p.Network.ClosedSocketPatterns),
		},
		RequireFull: p.RequireFull,
		Limits:      encodeLimits(p.Limits),
		Place:       encodePlace(p.Place),
		GitFolders: each(p.GitFolders, func(g sdk.GitFolder) *pb.GitFolder {
			return &pb.GitFolder{Path: []byte(g.Path), Checkout: []byte(g.Checkout), Shared: g.Shared}
		}),
		Patterns: each(p.Patterns, encodePattern),
		StandIns: each(p.StandIns, func(s sdk.StandIn) *pb.StandIn {
			return &pb.StandIn{Path: []byte(s.Path), Programs: each(s.Programs, text), Content: []byte(s.Content)}
		}),
	}, nil
}

func decodePolicy(p *pb.Policy) (sdk.Policy, error) {
	network := p.GetNetwork()
	for _, port := range slices.Concat(network.GetAllowPorts(), network.GetPublishPorts()) {
		if port > math.MaxUint16 {
			return sdk.Policy{}, sdk.Errorf(sdk.ErrInvalidArgs, "the policy allows port %d, which does not exist", port)
		}
	}
	policy := sdk.Policy{
		Mode: modes.decode(p.GetMode()),
		Root: string(p.GetRoot()),
		Rules: each(p.GetRules(), func(r *pb.Rule) sdk.Rule {
			return sdk.Rule{
				Path: string(r.GetPath()), Access: accesses.decode(r.GetAccess()), Kind: kinds.decode(r.GetKind()),
				Source: sdk.Source(r.GetSource()), Vital: r.GetVital(),
			}
		}),
		Devices: fromBytes(p.GetDevices()),
		Network: sdk.Network{
			Mode:          networkModes.decode(network.GetMode()),
			AllowHosts:    network.GetAllowHosts(),
			AllowPorts:    each(network.GetAllowPorts(), func(port uint32) uint16 { return uint16(port) }),
			PublishPorts:  each(network.GetPublishPorts(), func(port uint32) uint16 { return uint16(port) }),
			AllowSockets:  fromBytes(network.GetAllowSockets()),
			ClosedSockets: fromBytes(network.GetClosedSockets()),

			ClosedAbstractSockets: fromBytes(network.GetClosedAbstractSockets()),
			ClosedSocketPatterns:  fromBytes(network.GetClosedSocketPatterns()),
		},
		RequireFull: p.GetRequireFull(),
		Limits:      decodeLimits(p.GetLimits()),
		Place:       decodePlace(p.GetPlace()),
		GitFolders: each(p.GetGitFolders(), func(g *pb.GitFolder) sdk.GitFolder {
			return sdk.GitFolder{Path: string(g.GetPath()), Checkout: string(g.GetCheckout()), Shared: g.GetShared()}
		}),
		Patterns: each(p.GetPatterns(), decodePattern),
		StandIns: each(p.GetStandIns(), func(s *pb.StandIn) sdk.StandIn {
			return sdk.StandIn{Path: string(s.GetPath()), Programs: s.GetPrograms(), Content: string(s.GetContent())}
		}),
	}
	return policy, policy.Validate()
}

func encodePattern(p sdk.Pattern) *pb.Pattern {
	return &pb.Pattern{
		Dir: []byte(p.Dir), Glob: []byte(p.Glob), Except: toBytes(p.Except), FilesOnly: p.FilesOnly,
		Access: accesses.encode(p.Access), Source: text(p.Source),
	}
}

func decodePattern(p *pb.Pattern) sdk.Pattern {
	return sdk.Pattern{
		Dir: string(p.GetDir()), Glob: string(p.GetGlob()), Except: fromBytes(p.GetExcept()), FilesOnly: p.GetFilesOnly(),
		Access: accesses.decode(p.GetAccess()), Source: sdk.Source(p.GetSource()),
	}
}

func encodeTraits(t sdk.Traits) *pb.Traits {
	return &pb.Traits{Confines: t.Confines, World: text(t.World), Features: each(t.Features.List(), text)}
}

func (c *Client) decodeTraits(t *pb.Traits) (sdk.Traits, error) {
	if t.GetWorld() == "" {
		return sdk.Traits{}, c.violation("its traits name no world")
	}
	features := sdk.NewFeatureSet(names[sdk.Feature](t.GetFeatures())...)
	return sdk.Traits{Confines: t.GetConfines(), World: t.GetWorld(), Features: features}, nil
}
