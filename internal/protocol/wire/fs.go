package wire

import (
	"context"

	"google.golang.org/grpc"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

// FS returns the peer's fs seam.
func (c *Client) FS() sdk.FS { return fsClient{c, pb.NewFileServiceClient(c.Conn)} }

type fsClient struct {
	client *Client
	rpc    pb.FileServiceClient
}

func (f fsClient) Traits(ctx context.Context) (sdk.Traits, error) {
	resp, err := call(ctx, f.client, f.rpc.Traits, &pb.FileServiceTraitsRequest{})
	if err != nil {
		return sdk.Traits{}, err
	}
	return f.client.decodeTraits(resp.GetTraits())
}

func (f fsClient) Locate(ctx context.Context, path string, policy sdk.Policy) (string, error) {
	encoded, err := encodePolicy(policy)
	if err != nil {
		return "", err
	}
	resp, err := call(ctx, f.client.at(policy.Place), f.rpc.Locate, &pb.LocateRequest{Path: []byte(path), Policy: encoded})
	return string(resp.GetPath()), err
}

func (f fsClient) Read(ctx context.Context, req sdk.ReadRequest) (sdk.ReadResult, error) {
	policy, err := encodePolicy(req.Policy)
	if err != nil {
		return sdk.ReadResult{}, err
	}
	resp, err := call(ctx, f.client.at(req.Policy.Place), f.rpc.Read, &pb.ReadRequest{
		Path: []byte(req.Path), Offset: int64(req.Offset), Limit: int64(req.Limit), Policy: policy, Images: req.Images,
	})
	return sdk.ReadResult{
		Path: string(resp.GetPath()), Version: sdk.Version(resp.GetVersion()),
		Lines: each(resp.GetLines(), func(l *pb.Line) sdk.Line {
			return sdk.Line{Text: string(l.GetText()), Omitted: int(l.GetOmitted())}
		}),
		More: resp.GetMore(), TotalLines: int(resp.GetTotalLines()), Image: decodeImage(resp.GetImage()),
	}, err
}

func (f fsClient) Write(ctx context.Context, req sdk.WriteRequest) (sdk.WriteResult, error) {
	policy, err := encodePolicy(req.Policy)
	if err != nil {
		return sdk.WriteResult{}, err
	}
	resp, err := call(ctx, f.client.at(req.Policy.Place), f.rpc.Write, &pb.WriteRequest{
		Path: []byte(req.Path), Content: req.Content, Observed: []byte(req.Observed), Expected: []byte(req.Expected), Policy: policy,
		KeepFormat: req.KeepFormat, Rehearse: req.Rehearse,
	})
	return decodeWritten(resp.GetWritten()), err
}

func (f fsClient) Edit(ctx context.Context, req sdk.EditRequest) (sdk.WriteResult, error) {
	policy, err := encodePolicy(req.Policy)
	if err != nil {
		return sdk.WriteResult{}, err
	}
	resp, err := call(ctx, f.client.at(req.Policy.Place), f.rpc.Edit, &pb.EditRequest{
		Path: []byte(req.Path), Old: []byte(req.Old), New: []byte(req.New), All: req.All,
		Observed: []byte(req.Observed), Expected: []byte(req.Expected), Policy: policy, Rehearse: req.Rehearse,
	})
	return decodeWritten(resp.GetWritten()), err
}

func encodeImage(image *sdk.Image) *pb.Image {
	if image == nil {
		return nil
	}
	return &pb.Image{MediaType: image.MediaType, Data: image.Data}
}

func decodeImage(image *pb.Image) *sdk.Image {
	if image == nil {
		return nil
	}
	return &sdk.Image{MediaType: image.GetMediaType(), Data: image.GetData()}
}

func encodeWritten(r sdk.WriteResult) *pb.Written {
	return &pb.Written{
		Path: []byte(r.Path), Version: []byte(r.Version), Created: r.Created, Replacements: int64(r.Replacements),
		KeptCrlf: r.KeptCRLF, KeptBom: r.KeptBOM,
	}
}

func decodeWritten(w *pb.Written) sdk.WriteResult {
	return sdk.WriteResult{
		Path: string(w.GetPath()), Version: sdk.Version(w.GetVersion()), Created: w.GetCreated(), Replacements: int(w.GetReplacements()),
		KeptCRLF: w.GetKeptCrlf(), KeptBOM: w.GetKeptBom(),
	}
}

// RegisterFS serves the fs seam.
func RegisterFS(server *grpc.Server, provider Provider[sdk.FS]) {
	pb.RegisterFileServiceServer(server, fsServer{provider: provider})
}

type fsServer struct {
	pb.UnimplementedFileServiceServer
	provider Provider[sdk.FS]
}

func (s fsServer) Traits(ctx context.Context, _ *pb.FileServiceTraitsRequest) (*pb.FileServiceTraitsResponse, error) {
	fs, err := s.provider()
	if err != nil {
		return &pb.FileServiceTraitsResponse{Error: encodeError(err)}, nil
	}
	traits, err := fs.Traits(ctx)
	return &pb.FileServiceTraitsResponse{Error: encodeError(err), Traits: encodeTraits(traits)}, nil
}

func (s fsServer) Locate(ctx context.Context, req *pb.LocateRequest) (*pb.LocateResponse, error) {
	fs, policy, err := s.provider.withPolicy(req.GetPolicy())
	if err != nil {
		return &pb.LocateResponse{Error: encodeError(err)}, nil
	}
	path, err := fs.Locate(ctx, string(req.GetPath()), policy)
	return &pb.LocateResponse{Error: encodeError(err), Path: []byte(path)}, nil
}

func (s fsServer) Read(ctx context.Context, req *pb.ReadRequest) (*pb.ReadResponse, error) {
	fs, policy, err := s.provider.withPolicy(req.GetPolicy())
	if err != nil {
		return &pb.ReadResponse{Error: encodeError(err)}, nil
	}
	r, err := fs.Read(ctx, sdk.ReadRequest{
		Path: string(req.GetPath()), Offset: int(req.GetOffset()), Limit: int(req.GetLimit()), Policy: policy, Images: req.GetImages(),
	})
	return &pb.ReadResponse{
		Error: encodeError(err), Path: []byte(r.Path), Version: []byte(r.Version),
		Lines: each(r.Lines, func(l sdk.Line) *pb.Line { return &pb.Line{Text: []byte(l.Text), Omitted: int64(l.Omitted)} }),
		More:  r.More, TotalLines: int64(r.TotalLines), Image: encodeImage(r.Image),
	}, nil
}

func (s fsServer) Write(ctx context.Context, req *pb.WriteRequest) (*pb.WriteResponse, error) {
	fs, policy, err := s.provider.withPolicy(req.GetPolicy())
	if err != nil {
		return &pb.WriteResponse{Error: encodeError(err)}, nil
	}
	r, err := fs.Write(ctx, sdk.WriteRequest{
		Path: string(req.GetPath()), Content: req.GetContent(), Observed: sdk.Version(req.GetObserved()), Expected: string(req.GetExpected()), Policy: policy,
		KeepFormat: req.GetKeepFormat(), Rehearse: req.GetRehearse(),
	})
	return &pb.WriteResponse{Error: encodeError(err), Written: encodeWritten(r)}, nil
}

func (s fsServer) Edit(ctx context.Context, req *pb.EditRequest) (*pb.EditResponse, error) {
	fs, policy, err := s.provider.withPolicy(req.GetPolicy())
	if err != nil {
		return &pb.EditResponse{Error: encodeError(err)}, nil
	}
	r, err := fs.Edit(ctx, sdk.EditRequest{
		Path: string(req.GetPath()), Old: string(req.GetOld()), New: string(req.GetNew()), All: req.GetAll(),
		Observed: sdk.Version(req.GetObserved()), Expected: string(req.GetExpected()), Policy: policy, Rehearse: req.GetRehearse(),
	})
	return &pb.EditResponse{Error: encodeError(err), Written: encodeWritten(r)}, nil
}
