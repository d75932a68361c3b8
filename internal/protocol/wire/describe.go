package wire

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// Description is what a plugin says of itself.
type Description struct {
	Name, Version string
	Protocol      int
	Seam          sdk.Seam
	Requires      []sdk.Requirement
	Schema        sdk.Schema
	// AcceptsDescriptors marks a shell that can write output straight to the caller's files.
	AcceptsDescriptors bool
	// ServesExpress marks a plugin that can be called through [Express].
	ServesExpress bool
}

// Encode returns d as the answer to Describe.
func (d Description) Encode() *pb.DescribeResponse {
	attribute := func(a sdk.Attribute) *pb.Attribute {
		return &pb.Attribute{Name: a.Name, Type: attributeTypes.encode(a.Type), Required: a.Required, OneOf: a.OneOf, Doc: a.Doc}
	}
	return &pb.DescribeResponse{
		Name: d.Name, Version: d.Version, ProtocolVersion: uint32(d.Protocol), Seam: seams.encode(d.Seam),
		Requires: each(d.Requires, func(r sdk.Requirement) *pb.Requirement {
			return &pb.Requirement{Seam: seams.encode(r.Seam), Confining: r.Confining}
		}),
		Schema: &pb.Schema{
			Attributes: each(d.Schema.Attributes, attribute),
			Blocks: each(d.Schema.Blocks, func(b sdk.Block) *pb.Block {
				return &pb.Block{Name: b.Name, Labelled: b.Labelled, Attributes: each(b.Attributes, attribute), Doc: b.Doc}
			}),
		},
		AcceptsDescriptors: d.AcceptsDescriptors, ServesExpress: d.ServesExpress,
	}
}

func decodeDescription(r *pb.DescribeResponse) Description {
	attribute := func(a *pb.Attribute) sdk.Attribute {
		return sdk.Attribute{Name: a.GetName(), Type: attributeTypes.decode(a.GetType()), Required: a.GetRequired(), OneOf: a.GetOneOf(), Doc: a.GetDoc()}
	}
	return Description{
		Name: r.GetName(), Version: r.GetVersion(), Protocol: int(r.GetProtocolVersion()), Seam: seams.decode(r.GetSeam()),
		Requires: each(r.GetRequires(), func(r *pb.Requirement) sdk.Requirement {
			return sdk.Requirement{Seam: seams.decode(r.GetSeam()), Confining: r.GetConfining()}
		}),
		Schema: sdk.Schema{
			Attributes: each(r.GetSchema().GetAttributes(), attribute),
			Blocks: each(r.GetSchema().GetBlocks(), func(b *pb.Block) sdk.Block {
				return sdk.Block{Name: b.GetName(), Labelled: b.GetLabelled(), Attributes: each(b.GetAttributes(), attribute), Doc: b.GetDoc()}
			}),
		},
		AcceptsDescriptors: r.GetAcceptsDescriptors(), ServesExpress: r.GetServesExpress(),
	}
}

// Needs reports whether the plugin requires the seam.
func (d Description) Needs(seam sdk.Seam) bool {
	return slices.ContainsFunc(d.Requires, func(r sdk.Requirement) bool { return r.Seam == seam })
}

func (d Description) check() error {
	switch {
	case d.Protocol != sdk.ProtocolVersion:
		return fmt.Errorf("it describes itself with protocol version %d, and this Cordon speaks version %d", d.Protocol, sdk.ProtocolVersion)
	case d.Name == "":
		return errors.New("it has no name")
	case d.Seam == "":
		return errors.New("it provides no seam that this Cordon knows")
	case d.Needs(""):
		return errors.New("it requires a seam that this Cordon does not know")
	case d.Needs(d.Seam):
		return errors.New("it requires its own seam")
	}
	for _, b := range d.Schema.Blocks {
		var reserved []string
		if b.Labelled {
			reserved = []string{"label"}
		}
		if err := checkNames(b.Attributes, reserved); err != nil {
			return err
		}
	}
	return checkNames(d.Schema.Attributes, each(d.Schema.Blocks, func(b sdk.Block) string { return b.Name }))
}

// checkNames checks attributes that share one JSON object with the other keys.
func checkNames(attributes []sdk.Attribute, keys []string) error {
	for _, a := range attributes {
		if a.Type == "" {
			return fmt.Errorf("its schema gives %q no type that this Cordon knows", a.Name)
		}
		keys = append(keys, a.Name)
	}
	for i, key := range keys {
		if key == "" || slices.Contains(keys[:i], key) {
			return fmt.Errorf("its schema has an empty or repeated name, %q", key)
		}
	}
	return nil
}

// Describe asks the plugin what it is.
func (c *Client) Describe(ctx context.Context) (Description, error) {
	resp, err := pb.NewPluginServiceClient(c.Conn).Describe(ctx, &pb.DescribeRequest{})
	if err != nil {
		return Description{}, c.failure(ctx, err)
	}
	d := decodeDescription(resp)
	if err := d.check(); err != nil {
		return Description{}, c.violation(err.Error())
	}
	return d, nil
}

// Ping returns once the plugin has shown that it is alive.
func (c *Client) Ping(ctx context.Context) error {
	if _, err := pb.NewPluginServiceClient(c.Conn).Ping(ctx, &pb.PingRequest{}); err != nil {
		return c.failure(ctx, err)
	}
	return nil
}
