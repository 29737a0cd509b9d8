// Reads a buffer once, to measure the memory bandwidth. The store keeps the loads from being
// optimized away, and never runs on a buffer that holds only zeros.

KERNEL(GLOBAL const uint4 *RESTRICT words, GLOBAL uint *out) {
    launch_dependents_and_wait();
    words += (long)BLOCK_INDEX * WORDS_PER_THREAD * BLOCK_SIZE + THREAD_INDEX;
    uint bits = 0;
    UNROLL for (int i = 0; i < WORDS_PER_THREAD; i++) {
        const uint4 word = load_streaming(words + i * BLOCK_SIZE);
        bits |= word.x | word.y | word.z | word.w;
    }
    if (bits) *out = bits;
}
