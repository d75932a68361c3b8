package wire

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// checkEnum holds a table to the .proto file: a slip in its order would turn one mode into another.
func checkEnum[S ~string, P ~int32](t *testing.T, e enum[S, P], prefix string, protoNames map[int32]string) {
	t.Helper()
	if len(e) != len(protoNames)-1 {
		t.Errorf("%s has %d values here and %d in the protocol", prefix, len(e), len(protoNames)-1)
	}
	for _, s := range e {
		want := prefix + strings.ToUpper(strings.ReplaceAll(string(s), "-", "_"))
		if got := protoNames[int32(e.encode(s))]; got != want || e.decode(e.encode(s)) != s {
			t.Errorf("%s travels as %s", s, got)
		}
	}
	if e.encode("other") != 0 || e.decode(0) != "" || e.decode(-1) != "" || e.decode(P(len(e)+1)) != "" {
		t.Errorf("%s gives a meaning to an unknown value", prefix)
	}
}

func TestEnumsMatchTheProtocol(t *testing.T) {
	checkEnum(t, modes, "MODE_", pb.Mode_name)
	checkEnum(t, accesses, "ACCESS_", pb.Access_name)
	checkEnum(t, kinds, "KIND_", pb.Kind_name)
	checkEnum(t, networkModes, "NETWORK_MODE_", pb.NetworkMode_name)
	checkEnum(t, seams, "SEAM_", pb.Seam_name)
	checkEnum(t, descriptorKinds, "DESCRIPTOR_KIND_", pb.DescriptorKind_name)
	checkEnum(t, evidences, "EVIDENCE_", pb.Evidence_name)
	checkEnum(t, approvalPolicies, "APPROVAL_POLICY_", pb.ApprovalPolicy_name)
	checkEnum(t, verdicts, "VERDICT_", pb.Verdict_name)
	checkEnum(t, attributeTypes, "TYPE_", pb.Type_name)
}

func TestPolicyArrivesWholeOrNotAtAll(t *testing.T) {
	policy := sdk.Policy{
		Mode: sdk.WorkspaceWrite, Root: "/w\xff", Devices: []string{"/dev/kfd"}, RequireFull: true,
		Limits: sdk.Limits{Memory: 4 << 30, Processes: 2048, CPUs: 1.5},
		Rules:  []sdk.Rule{{Path: "/w\xff/s", Access: sdk.AccessHidden, Kind: sdk.KindDir, Source: sdk.SourceState, Vital: true}},
		Network: sdk.Network{
			Mode: sdk.NetworkProxy, AllowHosts: []string{"example.com"}, AllowPorts: []uint16{65535},
			AllowSockets: []string{"/a"}, ClosedSockets: []string{"/b"},
		},
	}
	for name, spoil := range map[string]func(*pb.Policy){
		"":        func(*pb.Policy) {},
		"mode":    func(p *pb.Policy) { p.Mode = 9 },
		"access":  func(p *pb.Policy) { p.Rules[0].Access = 9 },
		"kind":    func(p *pb.Policy) { p.Rules[0].Kind = 0 },
		"network": func(p *pb.Policy) { p.Network = nil },
		"limit":   func(p *pb.Policy) { p.Limits.MemoryBytes = -1 },
		"port":    func(p *pb.Policy) { p.Network.AllowPorts[0] = 1<<16 + 22 },
	} {
		encoded, err := encodePolicy(policy)
		if err != nil {
			t.Fatal(err)
		}
		spoil(encoded)
		got, err := decodePolicy(encoded)
		if name != "" && !errors.Is(err, sdk.ErrInvalidArgs) {
			t.Errorf("an unknown %s gave %v", name, err)
		} else if diff := cmp.Diff(policy, got); name == "" && (diff != "" || err != nil) {
			t.Error(diff, err)
		}
	}
}

func TestAnErrorKeepsItsParts(t *testing.T) {
	sent := sdk.NewError(sdk.ErrFSFailed, "cannot write").WithCause(errors.New("full")).WithFix("make room")
	got, _ := errors.AsType[*sdk.Error](decodeError(encodeError(sent)))
	if got.Code != sent.Code || got.Message != sent.Message || got.Fix != sent.Fix || got.Error() != sent.Error() {
		t.Errorf("%#v", got)
	}
	if wrapped := fmt.Errorf("first: %w", sent); decodeError(encodeError(wrapped)).Error() != wrapped.Error() {
		t.Error("a wrapper's text was lost")
	}
}
