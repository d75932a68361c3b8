package wire

import (
	"bufio"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// writeFramed is [protodelim.MarshalTo] in one write, so that the reader wakes once.
func writeFramed(w io.Writer, m proto.Message) error {
	size := proto.Size(m)
	if size > maxMessage {
		return status.Error(codes.ResourceExhausted, "the message is too large")
	}
	frame := protowire.AppendVarint(make([]byte, 0, protowire.SizeBytes(size)), uint64(size))
	frame, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(frame, m)
	if err == nil {
		_, err = w.Write(frame)
	}
	return err
}

func readFramed(r *bufio.Reader, m proto.Message) error {
	return protodelim.UnmarshalOptions{MaxSize: maxMessage}.UnmarshalFrom(r, m)
}
