package checkpoint

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/decodelab/decodelab/backends"
)

// sampledValues of a generated tensor are enough to identify its generator.
const sampledValues = 1 << 16

// Digest covers every stored byte of the tensors in use, however they are sharded.
func (c *Checkpoint) Digest() string {
	tensors := c.Architecture.Tensors()
	digests := make([][]byte, len(tensors))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, t := range tensors {
		group.Go(func() error {
			digests[i] = c.digestTensor(t)
			return nil
		})
	}
	_ = group.Wait() // no task returns an error
	return fmt.Sprintf("%x", sha256.Sum256(slices.Concat(digests...)))
}

func (c *Checkpoint) digestTensor(t backends.TensorID) []byte {
	hash := sha256.New()
	rows, cols := c.Architecture.Shape(t)
	hash.Write(fmt.Append(nil, rows, cols))
	if c.stored != nil {
		c.stored.WriteStored(t, hash)
	} else {
		values := make([]float32, min(rows, max(1, sampledValues/cols))*cols)
		c.Weights.Read(t, 0, values)
		_ = binary.Write(hash, binary.LittleEndian, values) // writing to a hash cannot fail
	}
	return hash.Sum(nil)
}
