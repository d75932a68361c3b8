// Package placeholder defines how to recognise a placeholder: an empty file or folder that the host
// created so that a runner had something to open.
package placeholder

import "time"

// Untouched is the modification time of an unused placeholder. Any write, truncation or touch changes it.
var Untouched = time.Unix(1, 0)
