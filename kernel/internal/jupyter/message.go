// Package jupyter implements Jupyter's messaging protocol over ZeroMQ.
package jupyter

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Version is the protocol version.
const Version = "5.3"

const delimiter = "<IDS|MSG>"

// Message is a request with a valid signature.
type Message struct {
	Type string
	// Session identifies the client.
	Session  string
	Metadata Metadata
	Content  json.RawMessage

	route  [][]byte
	header json.RawMessage
}

// Metadata is what JupyterLab and Notebook attach to an execute request.
type Metadata struct {
	CellID string
	// DeletedCells has the ids of the cells that were deleted since the previous execute request.
	DeletedCells []string
}

// IsFromNotebook reports whether the sender is a notebook front end, as opposed to a console or a batch runner.
func (m *Message) IsFromNotebook() bool { return m.Metadata.CellID != "" }

// Content is the body of a message to send.
type Content map[string]any

// codec signs and verifies messages. As the protocol specifies, an empty key disables both.
type codec struct {
	key     []byte
	session string
}

func (c codec) sign(parts [][]byte) []byte {
	if len(c.key) == 0 {
		return nil
	}
	mac := hmac.New(sha256.New, c.key)
	for _, part := range parts {
		mac.Write(part)
	}
	return hex.AppendEncode(nil, mac.Sum(nil))
}

// The frames are a route, the delimiter, a signature, and then the signed parts:
// header, parent header, metadata and content.
func (c codec) decode(frames [][]byte) (*Message, error) {
	index := slices.IndexFunc(frames, func(frame []byte) bool { return bytes.Equal(frame, []byte(delimiter)) })
	if index < 0 || len(frames) < index+6 {
		return nil, fmt.Errorf("its %d frames are not a Jupyter message", len(frames))
	}
	parts := frames[index+2 : index+6]
	if len(c.key) > 0 && !hmac.Equal(frames[index+1], c.sign(parts)) {
		return nil, errors.New("invalid signature")
	}
	var header struct {
		Type    string `json:"msg_type"`
		Session string
	}
	if err := json.Unmarshal(parts[0], &header); err != nil {
		return nil, err
	}
	message := &Message{
		Type: header.Type, Session: header.Session, Content: parts[3], route: frames[:index], header: parts[0],
	}
	_ = json.Unmarshal(parts[2], &message.Metadata) // optional, and other clients may use other shapes
	return message, nil
}

func (c codec) encode(route [][]byte, parent *Message, kind string, content Content) ([][]byte, error) {
	header, headerErr := json.Marshal(map[string]string{
		"msg_id": rand.Text(), "msg_type": kind, "session": c.session, "username": "kernel",
		"date": time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"), "version": Version,
	})
	body, bodyErr := json.Marshal(content)
	parts := [][]byte{header, []byte("{}"), []byte("{}"), body}
	if parent != nil {
		parts[1] = parent.header
	}
	return slices.Concat(route, [][]byte{[]byte(delimiter), c.sign(parts)}, parts), errors.Join(headerErr, bodyErr)
}
