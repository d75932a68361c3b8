// Package become is a launcher's last act: it looks for a program, and replaces the process with it.
package become
