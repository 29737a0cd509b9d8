//go:build cgo

package kernel

import (
	"strings"
	"testing"

	"github.com/decodelab/decodelab/kernel/internal/jupyter"
)

func TestHandlerPanicBecomesErrorReply(t *testing.T) {
	reply := callHandler(func(*jupyter.Message) jupyter.Content { panic("bug") }, &jupyter.Message{})
	message, _ := reply["evalue"].(string)
	if reply["status"] != "error" || reply["ename"] != "InternalError" || !strings.HasSuffix(message, "bug") {
		t.Errorf("reply is %v; expected an InternalError with the panic value", reply)
	}
}
