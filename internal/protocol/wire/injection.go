package wire

import (
	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

func encodeInjection(in *sdk.Injection) *pb.Injection {
	if in == nil {
		return nil
	}
	return &pb.Injection{
		Authority: in.Authority, AuthorityKey: []byte(in.AuthorityKey),
		Credentials: each(in.Credentials, func(c sdk.Credential) *pb.Credential {
			return &pb.Credential{
				Name: text(c.Name), Placeholder: text(c.Placeholder), Value: []byte(c.Value),
				Hosts: each(c.Hosts, text), Headers: each(c.Headers, text),
			}
		}),
	}
}

func decodeInjection(in *pb.Injection) *sdk.Injection {
	if in == nil {
		return nil
	}
	return &sdk.Injection{
		Authority: in.GetAuthority(), AuthorityKey: sdk.Secret(in.GetAuthorityKey()),
		Credentials: each(in.GetCredentials(), func(c *pb.Credential) sdk.Credential {
			return sdk.Credential{
				Name: c.GetName(), Placeholder: c.GetPlaceholder(), Value: sdk.Secret(c.GetValue()),
				Hosts: c.GetHosts(), Headers: c.GetHeaders(),
			}
		}),
	}
}
