// Top-k and top-p both find the key at which the cumulative mass, from the top, reaches a target.
// For top-k a token's mass is 1, and for top-p its weight. A radix select finds that key one byte
// at a time, in passes 0 to 3 and 4 to 7. Weights are integers, so no sum depends on the thread order.

#include "logits.h"

#define FIRST_TOP_P_PASS 4
#define DIGIT_SHIFT(pass) (24 - (pass) % 4 * 8)

typedef struct {
    ulong target_mass; // among the keys that start with the prefix
    uint prefix;
    // The result so far: keys above threshold_key are kept, and the first kept_ties by id of those equal to it.
    uint threshold_key, kept_ties, dropped_ties;
    uint max_key, padding;
} RadixSelectState;

// Each pass reads the state that the previous one wrote, so a sequence has two.
INLINE int double_buffer_index(int sequence, int pass) { return 2 * sequence + pass % 2; }

// Pass -1 is the start.
INLINE RadixSelectState load_state(GLOBAL const RadixSelectState *states, GLOBAL const ulong *partial_argmax, int sequence,
                                   int pass) {
    if (pass >= 0) return states[double_buffer_index(sequence, pass)];
    const RadixSelectState initial = {0, 0, 0, 0, 0, argmax_key(reduce_argmax(partial_argmax, sequence)), 0};
    return initial;
}

// The states of a sequence that is not sampled are never written.
INLINE bool is_sampled(Sequence sequence) { return sequence.status == RUNNING && sequence.top_k; }

INLINE ulong compute_weight(uint key, Sequence sequence, uint max_key) {
    const float exponent = (ordered_key_to_float(key) - ordered_key_to_float(max_key)) * sequence.inverse_temperature;
    return (ulong)(expf(fmaxf(exponent, -80.0f)) * 0x1p40f);
}

INLINE ulong block_exclusive_scan(ulong value, ulong *total, LOCAL ulong *words) {
    const int segment = THREAD_INDEX / SCAN_SEGMENT, lane = THREAD_INDEX % SCAN_SEGMENT;
    BARRIER();
    words[THREAD_INDEX] = value;
    BARRIER();
    ulong prefix = 0;
    UNROLL for (int i = 0; i < SCAN_SEGMENT - 1; i++) prefix += i < lane ? words[segment * SCAN_SEGMENT + i] : 0;
    if (lane == SCAN_SEGMENT - 1) words[BLOCK_SIZE + segment] = prefix + value;
    BARRIER();
    *total = 0;
    UNROLL for (int i = 0; i < BLOCK_SIZE / SCAN_SEGMENT; i++) {
        *total += words[BLOCK_SIZE + i];
        if (i < segment) prefix += words[BLOCK_SIZE + i];
    }
    return prefix;
}

// Threads take the bins from the top.
INLINE ulong load_bin_mass(GLOBAL const ulong *histograms, int sequence, int pass) {
    return pass < 0 ? 0 : histograms[histogram_index(sequence, pass) + NUM_BINS - 1 - THREAD_INDEX];
}

// Extends the prefix by one byte, from the histogram of a pass. Every partition repeats this, which
// saves a launch. With a non-finite logit there is nothing to select.
INLINE RadixSelectState select_radix_digit(int pass, Sequence sequence, RadixSelectState state, ulong mass,
                                           LOCAL ulong *words, LOCAL RadixSelectState *result) {
    const bool is_active = pass >= 0 && state.max_key != NON_FINITE_KEY;
    ulong total;
    const ulong mass_above = block_exclusive_scan(mass, &total, words);
    if (pass == 0) state.target_mass = sequence.top_k;
    if (pass == FIRST_TOP_P_PASS) {
        const ulong dropped_mass = state.dropped_ties * compute_weight(state.threshold_key, sequence, state.max_key);
        state.target_mass = max_64(1, mul_hi(total - dropped_mass, sequence.top_p));
    }
    if (is_active && mass_above < state.target_mass && state.target_mass <= mass_above + mass) {
        state.target_mass -= mass_above;
        state.prefix |= (uint)(NUM_BINS - 1 - THREAD_INDEX) << DIGIT_SHIFT(pass);
        if (DIGIT_SHIFT(pass) == 0) {
            const ulong tie_mass = pass < FIRST_TOP_P_PASS ? 1 : compute_weight(state.prefix, sequence, state.max_key);
            state.kept_ties = (uint)CEIL_DIV(state.target_mass, tie_mass);
            state.dropped_ties = (uint)(mass / tie_mass) - state.kept_ties;
            state.threshold_key = state.prefix;
            state.prefix = 0;
        }
        *result = state;
    } else if (!is_active && THREAD_INDEX == 0) {
        *result = state;
    }
    BARRIER();
    return *result;
}

// Returns the weight of a thread's tokens above the threshold, and counts those equal to it.
INLINE ulong sum_kept_mass(const uint *keys, RadixSelectState state, Sequence sequence, ulong *tie_count) {
    ulong mass = 0;
    *tie_count = 0;
    UNROLL for (int i = 0; i < ITEMS_PER_THREAD; i++) {
        if (keys[i] > state.threshold_key) mass += compute_weight(keys[i], sequence, state.max_key);
        *tie_count += keys[i] == state.threshold_key;
    }
    return mass;
}
