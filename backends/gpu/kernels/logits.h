// Sampling divides a sequence's VOCAB_SIZE logits among NUM_PARTITIONS blocks. Each thread takes
// ITEMS_PER_THREAD consecutive ids.

#define RUNNING 0
#define FINISHED 1
#define NON_FINITE 2

// A sequence's sampling parameters and progress. It mirrors `sequenceState` in Go.
typedef struct {
    int position, generated_count, status, max_new_tokens;
    int output_offset; // of its first generated id
    int top_k;         // 0 for greedy decoding
    float inverse_temperature;
    int sampled_id;
    ulong top_p; // a fraction of 2^64
    ulong seed;
} Sequence;

// Keys are ordered as their logits are. Key 0 is below all of them, and stands for padding.
#define NON_FINITE_KEY (~0u)

INLINE uint float_to_ordered_key(float logit) {
    const uint bits = logit == 0.0f ? 0 : as_uint(logit);
    return bits >> 31 ? ~bits : bits | 0x80000000u;
}

INLINE float ordered_key_to_float(uint key) { return as_float(key >> 31 ? key & 0x7fffffffu : ~key); }

INLINE int first_thread_id(int partition) { return (partition * BLOCK_SIZE + THREAD_INDEX) * ITEMS_PER_THREAD; }

INLINE void load_keys(GLOBAL const float *logits, int sequence, int partition, uint *keys) {
    logits += (long)sequence * (CEIL_DIV(VOCAB_SIZE, VECTOR_WIDTH) * VECTOR_WIDTH);
    const int first_id = first_thread_id(partition);
    float values[ITEMS_PER_THREAD];
    UNROLL for (int i = 0; i < ITEMS_PER_THREAD; i += 4)
        unpack_float4(((GLOBAL const float4 *)logits)[min(first_id + i, VOCAB_SIZE - 1) / 4], values + i);
    UNROLL for (int i = 0; i < ITEMS_PER_THREAD; i++) {
        const uint non_finite = (as_uint(values[i]) & 0x7f800000u) == 0x7f800000u ? NON_FINITE_KEY : 0;
        keys[i] = (float_to_ordered_key(values[i]) | non_finite) & (first_id + i < VOCAB_SIZE ? ~0u : 0);
    }
}

// An argmax is a key above an inverted id, so the largest has the lowest id among ties.
INLINE ulong max_64(ulong a, ulong b) { return a > b ? a : b; }
INLINE uint argmax_key(ulong argmax) { return (uint)(argmax >> 32); }

INLINE ulong reduce_argmax(GLOBAL const ulong *partial_argmax, int sequence) {
    ulong argmax = 0;
    UNROLL for (int i = 0; i < NUM_PARTITIONS; i++) argmax = max_64(argmax, partial_argmax[sequence * NUM_PARTITIONS + i]);
    return argmax;
}

// Each pass of the radix select has a histogram, to which all partitions of a sequence add.
#define NUM_PASSES 8
#define NUM_BINS 256 // one for each thread

INLINE long histogram_index(int sequence, int pass) { return ((long)sequence * NUM_PASSES + pass) * NUM_BINS; }

// Scans and reductions have two short levels, over segments of this many threads.
#define SCAN_SEGMENT 16
#define SCAN_WORDS (BLOCK_SIZE + BLOCK_SIZE / SCAN_SEGMENT)
