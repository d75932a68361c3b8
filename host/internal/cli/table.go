package cli

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/cordon/cordon/sdk"
)

// table prints aligned columns, in which no cell can forge another or drive the terminal.
type table struct{ *tabwriter.Writer }

func newTable() table { return table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = sdk.Visible(cell)
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
