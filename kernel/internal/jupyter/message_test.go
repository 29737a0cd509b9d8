package jupyter

import (
	"bytes"
	"testing"
)

// FuzzMessages asserts that no message is accepted without a valid signature, and that an accepted one can be answered.
func FuzzMessages(f *testing.F) {
	f.Add([]byte("route\n" + delimiter + "\n\n" + `{"msg_type":"execute_request"}` + "\n{}\n{}\n{}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		frames, messageCodec := bytes.Split(text, []byte("\n")), codec{key: []byte("key")}
		if _, err := messageCodec.decode(frames); err == nil {
			t.Error("accepted without the key")
		}
		if request, err := (codec{}).decode(frames); err == nil {
			reply, _ := messageCodec.encode(request.route, request, "reply", Content{})
			if back, err := messageCodec.decode(reply); err != nil || back.Type != "reply" {
				t.Errorf("the reply decoded to %v with error %v", back, err)
			}
		}
	})
}
