// Package mountwatch tells of each mount and unmount in this process's namespace, which inotify does not report.
package mountwatch
