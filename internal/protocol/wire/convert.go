// Package wire carries the seams over gRPC. For each seam it has a client that
// implements the SDK's interface and a server that wraps an implementation of
// it. Both ends check every policy and enumeration, because either may have
// been written without this package.
package wire

import (
	"errors"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// enum lists an SDK enumeration in the order of its protobuf numbers, from 1.
// A value that one side does not know becomes the other's zero, which is invalid.
type enum[S ~string, P ~int32] []S

func (e enum[S, P]) encode(s S) P { return P(slices.Index(e, s) + 1) }

func (e enum[S, P]) decode(p P) S {
	if p < 1 || int(p) > len(e) {
		return ""
	}
	return e[p-1]
}

var (
	modes           = enum[sdk.Mode, pb.Mode]{sdk.ReadOnly, sdk.WorkspaceWrite, sdk.DangerFullAccess}
	accesses        = enum[sdk.Access, pb.Access]{sdk.AccessHidden, sdk.AccessRead, sdk.AccessWrite, sdk.AccessScratch}
	kinds           = enum[sdk.Kind, pb.Kind]{sdk.KindDir, sdk.KindFile, sdk.KindSymlink, sdk.KindMissing, sdk.KindPattern}
	networkModes    = enum[sdk.NetworkMode, pb.NetworkMode]{sdk.NetworkAllow, sdk.NetworkNone, sdk.NetworkProxy}
	seams           = enum[sdk.Seam, pb.Seam]{sdk.SeamSandbox, sdk.SeamShell, sdk.SeamFS, sdk.SeamApproval, sdk.SeamPresets, sdk.SeamSnapshot}
	descriptorKinds = enum[sdk.DescriptorKind, pb.DescriptorKind]{
		sdk.DescriptorStatus, sdk.DescriptorPath, sdk.DescriptorListeners, sdk.DescriptorProxy, sdk.DescriptorSockets,
	}
	evidences        = enum[sdk.Evidence, pb.Evidence]{sdk.EvidenceWitness, sdk.EvidenceStderr}
	approvalPolicies = enum[sdk.ApprovalPolicy, pb.ApprovalPolicy]{sdk.ApprovalAsk, sdk.ApprovalNever}
	verdicts         = enum[sdk.Verdict, pb.Verdict]{
		sdk.AllowedOnce, sdk.Rejected, sdk.Cancelled, sdk.Unavailable, sdk.AllowedSession, sdk.AllowedWorkspace,
	}
	attributeTypes = enum[sdk.Type, pb.Type]{
		sdk.TypeString, sdk.TypeBool, sdk.TypeInt, sdk.TypeStringList, sdk.TypeDuration, sdk.TypePath, sdk.TypeArgv,
	}
)

// each converts a list, and keeps an empty one nil.
func each[A, B any](in []A, convert func(A) B) []B {
	if len(in) == 0 {
		return nil
	}
	out := make([]B, len(in))
	for i, a := range in {
		out[i] = convert(a)
	}
	return out
}

func toBytes(in []string) [][]byte   { return each(in, func(s string) []byte { return []byte(s) }) }
func fromBytes(in [][]byte) []string { return each(in, func(b []byte) string { return string(b) }) }

// text makes s fit a protobuf string, in which invalid UTF-8 would fail the whole call.
func text[S ~string](s S) string { return strings.ToValidUTF8(string(s), "\uFFFD") }

func names[S ~string](in []string) []S { return each(in, func(s string) S { return S(s) }) }

func encodeDenial(d sdk.Denial) *pb.Denial {
	return &pb.Denial{Op: text(d.Op), Path: []byte(d.Path), Detail: []byte(d.Detail), HalfDone: text(d.HalfDone)}
}

func decodeDenial(d *pb.Denial) sdk.Denial {
	return sdk.Denial{Op: sdk.Op(d.GetOp()), Path: string(d.GetPath()), Detail: string(d.GetDetail()), HalfDone: sdk.HalfDone(d.GetHalfDone())}
}

func encodeError(err error) *pb.Error {
	if err == nil {
		return nil
	}
	out := &pb.Error{Code: text(sdk.CodeOf(err)), Message: []byte(err.Error())}
	coded, ok := errors.AsType[*sdk.Error](err)
	if ok && coded.Denial != nil {
		out.Denial = encodeDenial(*coded.Denial)
	}
	// The parts are sent only for an error that is not wrapped, because they would leave out what a wrapper adds.
	if ok && error(coded) == err { //nolint:errorlint // see above
		out.Summary, out.Fix = []byte(coded.Message), []byte(coded.Fix)
		if coded.Cause != nil {
			out.Cause = []byte(coded.Cause.Error())
		}
	}
	return out
}

func decodeError(e *pb.Error) error {
	if e == nil {
		return nil
	}
	out := &sdk.Error{Code: sdk.Code(e.GetCode()), Message: string(e.GetMessage())}
	if len(e.GetSummary()) > 0 {
		out.Message, out.Fix = string(e.GetSummary()), string(e.GetFix())
		if len(e.GetCause()) > 0 {
			out.Cause = errors.New(string(e.GetCause()))
		}
	}
	if out.Code == "" {
		out.Code = sdk.ErrInternal
	}
	if e.GetDenial() != nil {
		out.Denial = new(decodeDenial(e.GetDenial()))
	}
	return out
}
