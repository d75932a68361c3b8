package wire

import (
	"context"
	"time"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// Places returns that part of the peer's shell seam. Its calls have no limit, since fetching an image may take minutes.
func (c *Client) Places() sdk.Places {
	patient := *c
	patient.CallLimit = 0
	return placesClient{&patient, pb.NewPlaceServiceClient(c.Conn)}
}

type placesClient struct {
	client *Client
	rpc    pb.PlaceServiceClient
}

func (p placesClient) Enter(ctx context.Context, req sdk.PlaceRequest) (sdk.PlaceInfo, error) {
	resp, err := call(ctx, p.client, p.rpc.Enter, &pb.EnterRequest{
		Key: req.Key, Owner: req.Owner, Session: text(req.Session), Root: []byte(req.Root),
		Limits: encodeLimits(req.Limits), Network: networkModes.encode(req.Network),
	})
	if err != nil {
		return sdk.PlaceInfo{}, err
	}
	info := decodePlaceInfo(resp.GetInfo())
	if info.Key != req.Key || info.Instance == "" {
		return sdk.PlaceInfo{}, p.client.violation("it did not answer with an instance of the place that was asked for")
	}
	return info, nil
}

func (p placesClient) Consult(ctx context.Context, place sdk.Place, question []byte) ([]byte, error) {
	resp, err := call(ctx, p.client, p.rpc.Consult, &pb.ConsultRequest{Place: encodePlace(place), Question: question})
	return resp.GetAnswer(), err
}

func (p placesClient) Owned(ctx context.Context, owner string) ([]sdk.PlaceInfo, error) {
	resp, err := call(ctx, p.client, p.rpc.Owned, &pb.OwnedRequest{Owner: owner})
	return each(resp.GetPlaces(), decodePlaceInfo), err
}

func (p placesClient) Remove(ctx context.Context, key string) error {
	_, err := call(ctx, p.client, p.rpc.Remove, &pb.RemoveRequest{Key: key})
	return err
}

type placesServer struct {
	pb.UnimplementedPlaceServiceServer
	provider Provider[sdk.Shell]
}

func (s placesServer) places() (sdk.Places, error) {
	shell, err := s.provider()
	if err != nil {
		return nil, err
	}
	places, ok := shell.(sdk.Places)
	if !ok {
		return nil, sdk.NewError(sdk.ErrPluginFailed, "this shell plugin has no places").
			WithFix("a shell that declares the feature %q must implement sdk.Places", sdk.FeaturePlaces)
	}
	return places, nil
}

func (s placesServer) Enter(ctx context.Context, req *pb.EnterRequest) (*pb.EnterResponse, error) {
	places, err := s.places()
	if err != nil {
		return &pb.EnterResponse{Error: encodeError(err)}, nil
	}
	info, err := places.Enter(ctx, sdk.PlaceRequest{
		Key: req.GetKey(), Owner: req.GetOwner(), Session: req.GetSession(), Root: string(req.GetRoot()),
		Limits: decodeLimits(req.GetLimits()), Network: networkModes.decode(req.GetNetwork()),
	})
	return &pb.EnterResponse{Error: encodeError(err), Info: encodePlaceInfo(info)}, nil
}

func (s placesServer) Consult(ctx context.Context, req *pb.ConsultRequest) (*pb.ConsultResponse, error) {
	places, err := s.places()
	if err != nil {
		return &pb.ConsultResponse{Error: encodeError(err)}, nil
	}
	answer, err := places.Consult(ctx, decodePlace(req.GetPlace()), req.GetQuestion())
	return &pb.ConsultResponse{Error: encodeError(err), Answer: answer}, nil
}

func (s placesServer) Owned(ctx context.Context, req *pb.OwnedRequest) (*pb.OwnedResponse, error) {
	places, err := s.places()
	if err != nil {
		return &pb.OwnedResponse{Error: encodeError(err)}, nil
	}
	owned, err := places.Owned(ctx, req.GetOwner())
	return &pb.OwnedResponse{Error: encodeError(err), Places: each(owned, encodePlaceInfo)}, nil
}

func (s placesServer) Remove(ctx context.Context, req *pb.RemoveRequest) (*pb.RemoveResponse, error) {
	places, err := s.places()
	if err == nil {
		err = places.Remove(ctx, req.GetKey())
	}
	return &pb.RemoveResponse{Error: encodeError(err)}, nil
}

func encodePlace(p sdk.Place) *pb.Place {
	if p == (sdk.Place{}) {
		return nil
	}
	return &pb.Place{Key: text(p.Key), Instance: text(p.Instance)}
}

func decodePlace(p *pb.Place) sdk.Place { return sdk.Place{Key: p.GetKey(), Instance: p.GetInstance()} }

func encodePlaceInfo(i sdk.PlaceInfo) *pb.PlaceInfo {
	return &pb.PlaceInfo{
		Place: encodePlace(i.Place), Name: text(i.Name), Session: text(i.Session), CreatedUnix: i.Created.Unix(),
		Durable: i.Durable, Replaces: text(i.Replaces),
	}
}

func decodePlaceInfo(i *pb.PlaceInfo) sdk.PlaceInfo {
	return sdk.PlaceInfo{
		Place: decodePlace(i.GetPlace()), Name: i.GetName(), Session: i.GetSession(), Created: time.Unix(i.GetCreatedUnix(), 0),
		Durable: i.GetDurable(), Replaces: i.GetReplaces(),
	}
}
