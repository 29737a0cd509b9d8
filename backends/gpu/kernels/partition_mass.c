// Finishes the radix select, and sums the kept mass and the ties of each partition.

#include "radix_select.h"

KERNEL(GLOBAL const Sequence *RESTRICT sequences, GLOBAL const float *RESTRICT logits,
       GLOBAL const ulong *RESTRICT partial_argmax, GLOBAL const uint *RESTRICT thread_max_keys,
       GLOBAL RadixSelectState *states, GLOBAL const ulong *histograms, int previous_pass, GLOBAL ulong *partition_sums) {
    SHARED ulong words[SCAN_WORDS];
    SHARED RadixSelectState selected;
    const int index = BLOCK_INDEX / NUM_PARTITIONS, partition = BLOCK_INDEX % NUM_PARTITIONS;
    const Sequence sequence = sequences[index];
    launch_dependents_and_wait();
    if (!is_sampled(sequence)) return;

    const uint thread_max_key = thread_max_keys[(long)BLOCK_INDEX * BLOCK_SIZE + THREAD_INDEX];
    const ulong previous_mass = load_bin_mass(histograms, index, previous_pass);
    RadixSelectState state = load_state(states, partial_argmax, index, previous_pass);
    state = select_radix_digit(previous_pass, sequence, state, previous_mass, words, &selected);
    ulong mass = 0, tie_count = 0, total_mass, total_ties;
    if (thread_max_key >= state.threshold_key) {
        uint keys[ITEMS_PER_THREAD];
        load_keys(logits, index, partition, keys);
        mass = sum_kept_mass(keys, state, sequence, &tie_count);
    }
    block_exclusive_scan(mass, &total_mass, words);
    block_exclusive_scan(tie_count, &total_ties, words);
    if (THREAD_INDEX == 0) {
        partition_sums[2 * BLOCK_INDEX] = total_mass;
        partition_sums[2 * BLOCK_INDEX + 1] = total_ties;
        if (partition == 0) states[double_buffer_index(index, 0)] = state;
    }
    RECONVERGE();
}
