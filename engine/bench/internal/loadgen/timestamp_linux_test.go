package loadgen

import (
	"net"
	"testing"
	"time"
)

func TestLateReadKeepsTheArrivalTime(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := dial(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	reader := &timedReader{Reader: client}
	reader.setConn(client)
	// The kernel enables timestamps asynchronously, so the first packets may have none.
	for range 20 {
		beforeWrite := time.Now()
		if _, err := server.Write([]byte("a")); err != nil {
			t.Fatal(err)
		}
		time.Sleep(100 * ms)
		if _, err := reader.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		if time.Since(reader.readTime) >= 90*ms && reader.readTime.After(beforeWrite.Add(-ms)) {
			return
		}
	}
	t.Error("every read was timed when it was made, and not when its data arrived")
}
