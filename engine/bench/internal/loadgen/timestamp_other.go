//go:build !linux

package loadgen

import "net"

func enableTimestamps(conn net.Conn) net.Conn { return conn }
