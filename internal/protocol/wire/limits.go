package wire

import (
	"time"

	"github.com/cordon/cordon/internal/protocol/wire/pb"
	"github.com/cordon/cordon/sdk"
)

func encodeLimits(l sdk.Limits) *pb.Limits {
	if l.IsZero() {
		return nil
	}
	return &pb.Limits{MemoryBytes: l.Memory, Processes: l.Processes, Cpus: l.CPUs}
}

func decodeLimits(l *pb.Limits) sdk.Limits {
	return sdk.Limits{Memory: l.GetMemoryBytes(), Processes: l.GetProcesses(), CPUs: l.GetCpus()}
}

func encodeUsage(u *sdk.Usage) *pb.Usage {
	if u == nil {
		return nil
	}
	return &pb.Usage{CpuNanos: int64(u.CPU), ThrottledNanos: int64(u.Throttled), PeakMemoryBytes: u.PeakMemory}
}

func decodeUsage(u *pb.Usage) *sdk.Usage {
	if u == nil {
		return nil
	}
	return &sdk.Usage{CPU: time.Duration(u.GetCpuNanos()), Throttled: time.Duration(u.GetThrottledNanos()), PeakMemory: u.GetPeakMemoryBytes()}
}
