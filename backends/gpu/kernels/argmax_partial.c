// Finds the argmax of each partition of the logits. For sampling it also stores each thread's
// maximum key, by which later passes skip most logits, and clears the histograms.

#include "logits.h"

KERNEL(GLOBAL const Sequence *RESTRICT sequences, GLOBAL const float *RESTRICT logits, GLOBAL ulong *partial_argmax,
       GLOBAL uint *thread_max_keys, GLOBAL ulong *histograms) {
    SHARED ulong words[SCAN_WORDS];
    const int sequence = BLOCK_INDEX / NUM_PARTITIONS, partition = BLOCK_INDEX % NUM_PARTITIONS;
    const bool is_running = sequences[sequence].status == RUNNING; // like the tokens, it changes only at the end of a pass
    launch_dependents_and_wait();
    if (!is_running) return;
    uint keys[ITEMS_PER_THREAD];
    load_keys(logits, sequence, partition, keys);
    for (int pass = partition; histograms && pass < NUM_PASSES; pass += NUM_PARTITIONS)
        histograms[histogram_index(sequence, pass) + THREAD_INDEX] = 0;
    ulong argmax = 0;
    UNROLL for (int i = 0; i < ITEMS_PER_THREAD; i++)
        argmax = max_64(argmax, (ulong)keys[i] << 32 | ~(uint)(first_thread_id(partition) + i));
    if (thread_max_keys) thread_max_keys[(long)BLOCK_INDEX * BLOCK_SIZE + THREAD_INDEX] = argmax_key(argmax);
    words[THREAD_INDEX] = argmax;
    BARRIER();
    const int segment_count = BLOCK_SIZE / SCAN_SEGMENT;
    if (THREAD_INDEX < segment_count) {
        UNROLL for (int i = 1; i < SCAN_SEGMENT; i++) argmax = max_64(argmax, words[i * segment_count + THREAD_INDEX]);
        words[BLOCK_SIZE + THREAD_INDEX] = argmax;
    }
    BARRIER();
    if (THREAD_INDEX == 0) {
        UNROLL for (int i = 1; i < segment_count; i++) argmax = max_64(argmax, words[BLOCK_SIZE + i]);
        partial_argmax[BLOCK_INDEX] = argmax;
    }
    RECONVERGE();
}
