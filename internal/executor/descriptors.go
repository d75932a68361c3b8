package executor

import (
	"fmt"
	"os"

	"github.com/cordon/cordon/internal/executor/process"
	"github.com/cordon/cordon/sdk"
)

// openDescriptors opens what the runner asked to inherit. A nil file is a closed descriptor.
func (l *run) openDescriptors(pipes *process.Pipes) (files []*os.File, closeAll func(), err error) {
	closeAll = func() {
		for _, f := range files {
			_ = f.Close()
		}
	}
	if board := l.cell.switchboard(); board != nil && hasDescriptor(l.confinement, sdk.DescriptorSockets) {
		l.network.publish(board.socket)
	}
	for _, d := range l.confinement.Descriptors {
		var f *os.File
		switch d.Kind {
		case sdk.DescriptorStatus:
			l.status.marker = d.Value
			f, err = pipes.Output(&l.status)
			l.statusPipe = pipes.LastOutput()
		case sdk.DescriptorPath:
			f, err = openExactly(d.Value)
		case sdk.DescriptorListeners:
			if board := l.cell.switchboard(); board != nil {
				if err = l.network.share(board, d.Value); err == nil {
					return files, closeAll, nil
				}
				break
			}
			f, err = l.network.receive(d.Value)
		case sdk.DescriptorSockets:
			if l.joined() {
				return files, closeAll, nil
			}
			f, err = l.network.receiveSockets()
		case sdk.DescriptorProxy:
			err = l.network.listen(d.Value)
		default:
			err = fmt.Errorf("unknown kind of descriptor %q", d.Kind)
		}
		if err != nil {
			closeAll()
			return nil, nil, err
		}
		files = append(files, f)
	}
	return files, closeAll, nil
}
