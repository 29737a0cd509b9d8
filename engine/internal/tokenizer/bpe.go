package tokenizer

type pair [2]int32

// merge joins a pair into id. Lower ranks go first.
type merge struct{ rank, id int32 }

// symbol is a node of a word's linked list.
type symbol struct {
	id, previous, next int32
	merge              merge // with the next; its rank is noTokenID if there is none
}

// mergeQueue is a min-heap of merges that were possible when they were pushed, each as its
// rank above the index of its left symbol. container/heap would allocate for each.
type mergeQueue []uint64

func (q *mergeQueue) push(rank, left int32) {
	*q = append(*q, uint64(rank)<<32|uint64(left))
	h := *q
	for i := len(h) - 1; i > 0 && h[i] < h[(i-1)/2]; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (q *mergeQueue) pop() (rank, left int32) {
	h := *q
	top := h[0]
	h[0] = h[len(h)-1]
	h = h[:len(h)-1]
	*q = h
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1] < h[child] {
			child++
		}
		if h[i] <= h[child] {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return int32(top >> 32), int32(top)
}

// encoder holds the buffers of one Encode call.
type encoder struct {
	*model
	ids     []int
	symbols []symbol
	queue   mergeQueue
}

// appendWord merges with a heap, so that a huge word takes n log n steps, not n².
func (e *encoder) appendWord(word string) {
	if id, isToken := e.words[word]; isToken {
		e.ids = append(e.ids, int(id))
		return
	}
	var end int32
	e.symbols = e.symbols[:0]
	e.initialSymbols(word, func(id int32) {
		e.symbols = append(e.symbols, symbol{id: id, previous: end - 1, next: end + 1})
		e.pushMerge(end-1, end)
		end++
	})
	for len(e.queue) > 0 {
		rank, index := e.queue.pop()
		left := &e.symbols[index]
		if left.merge.rank != rank {
			continue // an earlier merge consumed one of the two symbols
		}
		right := &e.symbols[left.next]
		left.id = left.merge.id
		left.next = right.next
		left.merge.rank, right.merge.rank = noTokenID, noTokenID
		e.pushMerge(left.previous, index)
		if left.next < end {
			e.symbols[left.next].previous = index
			e.pushMerge(index, left.next)
		}
	}
	for i := int32(0); i < end; i = e.symbols[i].next {
		e.ids = append(e.ids, int(e.symbols[i].id))
	}
}

func (e *encoder) pushMerge(left, right int32) {
	if left < 0 {
		return
	}
	m, possible := e.merges[pair{e.symbols[left].id, e.symbols[right].id}]
	if possible {
		e.queue.push(m.rank, left)
	} else {
		m.rank = noTokenID
	}
	e.symbols[left].merge = m
}
