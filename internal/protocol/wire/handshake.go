package wire

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cordon/cordon/sdk"
)

// The variable by which a plugin knows that a host started it. It is no secret.
const (
	CookieKey   = "CORDON_PLUGIN"
	CookieValue = "cordon"
)

// ServerName is the name in every certificate.
const ServerName = "localhost"

// Hello is the one line of JSON that a plugin reads from its stdin.
type Hello struct {
	// Cert and Key are PEM. Both ends present this certificate and trust no other.
	Cert string `json:"cert"`
	Key  string `json:"key"`
	// LogLevel is the least level that the host shows.
	LogLevel string `json:"log_level"`
}

// TLS returns the configuration for both the listening and the dialling end.
func (h Hello) TLS() (*tls.Config, error) {
	config := &tls.Config{}
	return config, h.Fill(config)
}

// Fill is [Hello.TLS] for a configuration that had to be handed out first, and is not yet in use.
func (h Hello) Fill(config *tls.Config) error {
	pair, err := tls.X509KeyPair([]byte(h.Cert), []byte(h.Key))
	if err != nil {
		return fmt.Errorf("reading the host's credentials: %w", err)
	}
	leaf, err := x509.ParseCertificate(pair.Certificate[0])
	if err != nil {
		return fmt.Errorf("reading the host's certificate: %w", err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(leaf)
	*config = tls.Config{
		Certificates: []tls.Certificate{pair},
		RootCAs:      trusted,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ServerName:   ServerName,
		MinVersion:   tls.VersionTLS13,
		// Nothing here crosses a network, so the start-up cost of a post-quantum exchange buys nothing.
		CurvePreferences:            []tls.CurveID{tls.CurveP256},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
	return nil
}

const (
	// maxMessage fits an edit that replaces one file of the largest size with another.
	maxMessage = 2*sdk.MaxFileSize + 16<<20
	// Fixed windows bound what a slow reader buffers, and turn off gRPC's
	// bandwidth probes, which cost a round trip on every call.
	streamWindow = 1 << 20
	connWindow   = 16 << 20
	// readBuffer is zero, since TLS has a buffer of its own.
	readBuffer = 0
)

// DialOptions are for every connection between a host and a plugin.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		// The socket is removed once connected, so an idle connection could not be made again.
		grpc.WithIdleTimeout(0),
		grpc.WithDisableRetry(),
		grpc.WithReadBufferSize(readBuffer),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connWindow),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage), grpc.MaxCallSendMsgSize(maxMessage)),
	}
}

// NewServer returns a server on which a handler's panic fails only that call.
func NewServer(logger hclog.Logger, opts ...grpc.ServerOption) *grpc.Server {
	rescue := func(method string, err *error) {
		if r := recover(); r != nil {
			logger.Error("panic", "method", method, "value", r, "stack", string(debug.Stack()))
			*err = status.Errorf(codes.Internal, "it panicked: %v", r)
		}
	}
	return grpc.NewServer(append(opts,
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.ReadBufferSize(readBuffer),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connWindow),
		grpc.WaitForHandlers(true),
		// A standing worker keeps its grown stack. Two are taken for good by go-plugin's own streams, and further calls get goroutines of their own.
		grpc.NumStreamWorkers(3),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
			defer rescue(info.FullMethod, &err)
			return next(ctx, req)
		}),
		grpc.ChainStreamInterceptor(func(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
			defer rescue(info.FullMethod, &err)
			return next(srv, stream)
		}),
	)...)
}
