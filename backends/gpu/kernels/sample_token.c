// Inverts the CDF of a sequence's kept tokens in order of id, as the host's sampler does: it finds
// the partition, then the thread, then the token.

#include "radix_select.h"

typedef struct {
    ulong remaining_mass;
    int remaining_ties;
    int owner; // the partition, and then the thread, that has the token
} CdfSearch;

INLINE ulong split_mix_64(ulong x) {
    x *= 0x9e3779b97f4a7c15ul;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ul;
    x = (x ^ x >> 27) * 0x94d049bb133111ebul;
    return x ^ x >> 31;
}

KERNEL(GLOBAL Sequence *sequences, GLOBAL const float *RESTRICT logits, GLOBAL const RadixSelectState *states,
       GLOBAL const ulong *partition_sums, GLOBAL const Token *last_tokens) {
    SHARED ulong words[SCAN_WORDS];
    SHARED CdfSearch found;
    const Sequence sequence = sequences[BLOCK_INDEX];
    const ulong random = split_mix_64(split_mix_64(sequence.seed + 1) + last_tokens[BLOCK_INDEX].position + 1) >> 11 << 11;
    launch_dependents_and_wait();
    const RadixSelectState state = states[double_buffer_index(BLOCK_INDEX, 0)];
    if (!is_sampled(sequence) || state.max_key == NON_FINITE_KEY) return;
    const ulong tie_weight = compute_weight(state.threshold_key, sequence, state.max_key);

    CdfSearch search = {0, (int)state.kept_ties, 0};
    uint keys[ITEMS_PER_THREAD];
    int partition = 0;
    for (int level = 0; level < 2; level++) {
        ulong mass = 0, tie_count = 0, total;
        if (level == 1) {
            partition = search.owner;
            load_keys(logits, BLOCK_INDEX, partition, keys);
            mass = sum_kept_mass(keys, state, sequence, &tie_count);
        } else if (THREAD_INDEX < NUM_PARTITIONS) {
            mass = partition_sums[2 * (BLOCK_INDEX * NUM_PARTITIONS + THREAD_INDEX)];
            tie_count = partition_sums[2 * (BLOCK_INDEX * NUM_PARTITIONS + THREAD_INDEX) + 1];
        }
        search.remaining_ties = max(0, search.remaining_ties - (int)block_exclusive_scan(tie_count, &total, words));
        mass += min((int)tie_count, search.remaining_ties) * tie_weight;
        const ulong mass_before = block_exclusive_scan(mass, &total, words);
        if (level == 0) search.remaining_mass = mul_hi(total, random);
        if (mass_before <= search.remaining_mass && search.remaining_mass - mass_before < mass) {
            found.remaining_mass = search.remaining_mass - mass_before;
            found.remaining_ties = search.remaining_ties;
            found.owner = THREAD_INDEX;
        }
        GLOBAL_BARRIER(); // the owner overwrites the sequence that the other threads have read
        search = found;
    }
    bool is_done = THREAD_INDEX != search.owner;
    UNROLL for (int i = 0; i < ITEMS_PER_THREAD; i++) {
        const bool is_kept_tie = keys[i] == state.threshold_key && search.remaining_ties > 0;
        if (is_done || !(keys[i] > state.threshold_key || is_kept_tie)) continue;
        const ulong weight = compute_weight(keys[i], sequence, state.max_key);
        is_done = search.remaining_mass < weight;
        if (is_done) sequences[BLOCK_INDEX].sampled_id = first_thread_id(partition) + i;
        search.remaining_mass -= weight;
        search.remaining_ties -= is_kept_tie;
    }
    RECONVERGE();
}
