// One pass of the radix select: a histogram of the next byte of the keys that start with the prefix.

#include "radix_select.h"

#define HISTOGRAM_COPIES 4 // logits fall into few bins, and atomics on one address are serialized

KERNEL(GLOBAL const Sequence *RESTRICT sequences, GLOBAL const float *RESTRICT logits,
       GLOBAL const ulong *RESTRICT partial_argmax, GLOBAL const uint *RESTRICT thread_max_keys,
       GLOBAL RadixSelectState *states, GLOBAL ulong *histograms, int previous_pass, int pass) {
    SHARED ulong words[SCAN_WORDS];
    SHARED RadixSelectState selected;
    SHARED uint low[NUM_BINS * HISTOGRAM_COPIES], high[NUM_BINS * HISTOGRAM_COPIES]; // not every device has 64-bit atomics
    const int index = BLOCK_INDEX / NUM_PARTITIONS, partition = BLOCK_INDEX % NUM_PARTITIONS;
    for (int i = THREAD_INDEX; i < NUM_BINS * HISTOGRAM_COPIES; i += BLOCK_SIZE) low[i] = high[i] = 0;
    const Sequence sequence = sequences[index];
    launch_dependents_and_wait();
    if (!is_sampled(sequence)) return;

    const uint thread_max_key = thread_max_keys[(long)BLOCK_INDEX * BLOCK_SIZE + THREAD_INDEX];
    const ulong previous_mass = load_bin_mass(histograms, index, previous_pass);
    RadixSelectState state = load_state(states, partial_argmax, index, previous_pass);
    state = select_radix_digit(previous_pass, sequence, state, previous_mass, words, &selected);
    if (partition == 0 && THREAD_INDEX == 0) states[double_buffer_index(index, pass)] = state;
    if (thread_max_key >= state.prefix && thread_max_key >= state.threshold_key) {
        uint keys[ITEMS_PER_THREAD];
        load_keys(logits, index, partition, keys);
        UNROLL for (int i = 0; i < ITEMS_PER_THREAD; i++) {
            const uint digit = (keys[i] ^ state.prefix) >> DIGIT_SHIFT(pass);
            if (digit >= NUM_BINS || keys[i] < state.threshold_key || keys[i] == 0) continue;
            const int bin = digit * HISTOGRAM_COPIES + THREAD_INDEX % HISTOGRAM_COPIES;
            if (pass < FIRST_TOP_P_PASS) {
                atomic_add(&low[bin], 1u);
                continue;
            }
            const ulong weight = compute_weight(keys[i], sequence, state.max_key);
            const uint carry = (uint)((weight + atomic_add(&low[bin], (uint)weight)) >> 32);
            if (carry) atomic_add(&high[bin], carry);
        }
    }
    BARRIER();
    ulong mass = 0;
    UNROLL for (int i = THREAD_INDEX * HISTOGRAM_COPIES, copy = 0; copy < HISTOGRAM_COPIES; copy++)
        mass += (ulong)high[i + copy] << 32 | low[i + copy];
    if (mass) atomic_add_64(histograms + histogram_index(index, pass) + THREAD_INDEX, mass);
    RECONVERGE();
}
