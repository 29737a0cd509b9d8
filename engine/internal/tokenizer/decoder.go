package tokenizer

import (
	"fmt"
	"strconv"
	"strings"
)

// decoder converts each token string to its bytes, once at load time.
type decoder struct {
	steps []func(string) string
	fused bool   // later steps see the whole text
	strip string // from the start of the whole text
}

func (d *decoder) add(c component) error {
	switch {
	case c.Type == "Fuse":
		d.fused = true
	case c.Type == "Strip" && d.fused && c.Start <= 1 && c.Stop == 0:
		d.strip = strings.Repeat(c.Content, max(c.Start, 0))
	case c.Type == "ByteLevel":
		d.steps = append(d.steps, decodeByteLevel)
	case c.Type == "ByteFallback":
		d.steps = append(d.steps, decodeByteFallback)
	case c.Type == "Replace" && c.Pattern.String != "":
		d.steps = append(d.steps, strings.NewReplacer(c.Pattern.String, c.Content).Replace)
	case c.Type == "Metaspace":
		d.steps = append(d.steps, strings.NewReplacer(c.Replacement, " ").Replace)
		if c.prepends() {
			d.strip = " "
		}
	default:
		return c.newUnsupportedError("decoder")
	}
	return nil
}

func (d *decoder) decode(tokenString string) string {
	for _, step := range d.steps {
		tokenString = step(tokenString)
	}
	return tokenString
}

// Byte-level vocabularies represent bytes as printable characters: printable Latin-1
// bytes map to themselves, and the others to U+0100 onwards.
var byteToRune, runeToByte = func() (letters [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	nextRune := rune(0x100)
	for b := range rune(256) {
		letters[b] = b
		if b <= ' ' || b >= 0x7f && b <= 0xa0 || b == 0xad {
			letters[b] = nextRune
			nextRune++
		}
		bytes[letters[b]] = byte(b)
	}
	return letters, bytes
}()

// decodeByteLevel leaves an added token with other characters as it is.
func decodeByteLevel(tokenString string) string {
	bytes := make([]byte, 0, len(tokenString))
	for _, letter := range tokenString {
		b, known := runeToByte[letter]
		if !known {
			return tokenString
		}
		bytes = append(bytes, b)
	}
	return string(bytes)
}

func formatByteFallback(b int) string { return fmt.Sprintf("<0x%02X>", b) }

func decodeByteFallback(tokenString string) string {
	if len(tokenString) == len("<0x00>") && strings.HasPrefix(tokenString, "<0x") && strings.HasSuffix(tokenString, ">") {
		if b, err := strconv.ParseUint(tokenString[3:5], 16, 8); err == nil {
			return string([]byte{byte(b)})
		}
	}
	return tokenString
}
