// Flash attention on tensor cores, for an f16 cache. A block shares tiles of K and V through a
// pipeline of NUM_STAGES asynchronous copies, and keeps an online softmax.
//
// In prefill its warps take different queries, 16 * QUERY_TILES each. In decode they take the same
// queries and different positions (WARPS_P > 1), and combine their results at the end. Tiles are
// counted from the sequence's start, so no sum depends on the batch.

#include "mma.h"
#include "kv_cache.h"
#include "split_kv.h"

#define WARPS_Q (NUM_WARPS / WARPS_P)
#define WARP_QUERIES (16 * QUERY_TILES)
#define ROW_HALVES (NUM_QUERIES <= 8 ? 1 : 2) // of an mma tile, that hold queries
#define TILE_POSITIONS (WARPS_P * WARP_POSITIONS)
#define DIM_STEPS CEIL_DIV(HEAD_VECTORS, 2)
#define SCALE_LOG2 (SCORE_SCALE * 1.4426950409f)
#define MAX_PREFETCHING_BLOCKS 64 // a grid this small waits on latency, and its splits fit in L2
#define SEQUENCE_ALIGNMENT 8 // of the slots of a prefill pass

// shared: [query tile][DIM_STEPS][lane] query fragments, then for each stage the keys as
// [vector][position] and the values as [position][VALUE_STRIDE]. plan_attention.go computes the same sizes.
#define QUERY_WORDS (WARPS_Q * QUERY_TILES * DIM_STEPS * WARP_SIZE)
#define KEY_WORDS (2 * DIM_STEPS * TILE_POSITIONS)
#define VALUE_STRIDE (2 * DIM_STEPS + 1) // odd, to avoid bank conflicts
#define VALUE_THREADS (DIM_STEPS <= 2 ? 4 : DIM_STEPS <= 4 ? 8 : DIM_STEPS <= 8 ? 16 : 32)
#define STAGE_WORDS (KEY_WORDS + TILE_POSITIONS * VALUE_STRIDE)

typedef struct {
    float running_max[QUERY_TILES][2], running_sum[QUERY_TILES][2];
    float weighted_values[QUERY_TILES][2 * DIM_STEPS][4];
} OnlineSoftmax;

// Positions outside the task may be uninitialized, and become zeros.
INLINE void copy_tile(uint4 *stage, const uint4 *cache, int kv_capacity, AttentionTask task, int start) {
    const uint4 *keys = cache + key_index(kv_capacity, task.kv_head, task.token.kv_offset + start, 0);
    const uint4 *values = cache + value_index(kv_capacity, task.kv_head, task.token.kv_offset + start, 0);
    const int first = task.first_position - start, last = task.last_position - start;
    const int key_position = (uint)THREAD_INDEX % TILE_POSITIONS, key_vector = (uint)THREAD_INDEX / TILE_POSITIONS;
    keys += (long)key_vector * kv_capacity + key_position;
    UNROLL for (int vector = 0; vector < 2 * DIM_STEPS; vector += BLOCK_SIZE / TILE_POSITIONS) {
        const bool is_in_tile = KEY_WORDS % BLOCK_SIZE == 0 || vector + key_vector < 2 * DIM_STEPS;
        const bool is_in_head = HEAD_VECTORS % 2 == 0 || vector + key_vector < HEAD_VECTORS;
        if (is_in_tile)
            copy_async(stage + vector * TILE_POSITIONS + THREAD_INDEX, keys, key_position >= first && key_position <= last && is_in_head);
        keys += (long)kv_capacity * (BLOCK_SIZE / TILE_POSITIONS);
    }
    // A value's threads are rounded up to a power of two, so that each keeps its vector throughout.
    const int value_position = (uint)THREAD_INDEX / VALUE_THREADS, value_vector = (uint)THREAD_INDEX % VALUE_THREADS;
    values += value_position * HEAD_VECTORS + value_vector;
    stage += KEY_WORDS + value_position * VALUE_STRIDE + value_vector;
    UNROLL for (int position = 0; position < TILE_POSITIONS; position += BLOCK_SIZE / VALUE_THREADS) {
        const bool is_valid = position >= first - value_position && position <= last - value_position && value_vector < HEAD_VECTORS;
        if (value_vector < 2 * DIM_STEPS && (BLOCK_SIZE / VALUE_THREADS <= TILE_POSITIONS || value_position < TILE_POSITIONS))
            copy_async(stage + position * VALUE_STRIDE, values + position * HEAD_VECTORS, is_valid);
    }
}

INLINE void prefetch_split(const uint4 *cache, int kv_capacity, AttentionTask task) {
    const int start = task.first_split * KV_SPLIT_SIZE;
    const int count = min(task.last_position + 1 - start, KV_SPLIT_SIZE);
    const int position = task.token.kv_offset + start;
    if (THREAD_INDEX >= HEAD_VECTORS) return;
    prefetch_l2(cache + key_index(kv_capacity, task.kv_head, position, THREAD_INDEX), count);
    prefetch_l2(cache + value_index(kv_capacity, task.kv_head, position, 0) + THREAD_INDEX * count, count);
}

INLINE void stage_queries(uint4 *fragments, const float *queries, AttentionTask task) {
    UNROLL for (int first = 0; first < QUERY_WORDS / WARP_SIZE; first += NUM_WARPS) {
        const int fragment = first + WARP_INDEX;
        if (fragment >= QUERY_WORDS / WARP_SIZE) break;
        uint bits[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const int query = fragment / DIM_STEPS * 16 + i % 2 * 8 + GROUP_ID;
            const int dimension = fragment % DIM_STEPS * 16 + i / 2 * 8 + 2 * LANE_IN_GROUP;
            float2 pair = {0.0f, 0.0f};
            if (query < task.active_tokens * HEADS_PER_BLOCK && dimension < HEAD_STRIDE)
                pair = *(const float2 *)(queries + query_index(task, query) + dimension);
            bits[i] = pack_half2(pair.x, pair.y);
        }
        fragments[fragment * WARP_SIZE + LANE] = {bits[0], bits[1], bits[2], bits[3]};
    }
}

INLINE float reduce_group(bool is_max, float value) {
    value = combine(is_max, value, __shfl_xor_sync(FULL_MASK, value, 1));
    return combine(is_max, value, __shfl_xor_sync(FULL_MASK, value, 2));
}

typedef float Scores[QUERY_TILES][WARP_POSITIONS / 8][4];

INLINE void compute_qk(const uint4 *query_fragments, const uint4 *keys, Scores scores) {
    UNROLL for (int step = 0; step < DIM_STEPS; step++) {
        uint a[QUERY_TILES][4];
        UNROLL for (int tile = 0; tile < QUERY_TILES; tile++)
            unpack_uint4(query_fragments[(tile * DIM_STEPS + step) * WARP_SIZE + LANE], a[tile]);
        UNROLL for (int n = 0; n < WARP_POSITIONS / 16; n++) {
            uint b[4];
            load_matrices(false, keys + (2 * step + LANE / 8 % 2) * TILE_POSITIONS + 16 * n + LANE / 16 * 8 + LANE % 8, b);
            UNROLL for (int i = 0; i < 2 * QUERY_TILES; i++)
                mma_16x8x16(false, a[i / 2], b + i % 2 * 2, scores[i / 2][2 * n + i % 2]);
        }
    }
}

INLINE void mask_scores(Scores scores, AttentionTask task, int first_query, int start, int window) {
    UNROLL for (int row = 0; row < 2 * QUERY_TILES; row++) {
        const int own_position = query_position(task, first_query + 8 * row + GROUP_ID);
        UNROLL for (int i = 0; i < WARP_POSITIONS / 4; i++)
            if (!is_visible(own_position, start + i / 2 * 8 + 2 * LANE_IN_GROUP + i % 2, window))
                scores[row / 2][i / 2][row % 2 * 2 + i % 2] = MASKED_SCORE;
    }
}

INLINE void accumulate_pv(Scores scores, const uint4 *values, OnlineSoftmax *softmax) {
    uint probabilities[QUERY_TILES][WARP_POSITIONS / 16][4] = {};
    UNROLL for (int tile = 0; tile < QUERY_TILES; tile++)
        UNROLL for (int half = 0; half < ROW_HALVES; half++) {
            float maximum = softmax->running_max[tile][half];
            UNROLL for (int i = 0; i < WARP_POSITIONS / 4; i++) maximum = fmaxf(maximum, scores[tile][i / 2][2 * half + i % 2]);
            maximum = reduce_group(true, maximum);
            const float rescale = exp2_approximate((softmax->running_max[tile][half] - maximum) * SCALE_LOG2);
            const float offset = -maximum * SCALE_LOG2;
            float sum = softmax->running_sum[tile][half] * rescale;
            UNROLL for (int i = 0; i < 4 * DIM_STEPS; i++) softmax->weighted_values[tile][i / 2][2 * half + i % 2] *= rescale;
            UNROLL for (int n = 0; n < WARP_POSITIONS / 8; n++) {
                const float low = exp2_approximate(fmaf(scores[tile][n][2 * half], SCALE_LOG2, offset));
                const float high = exp2_approximate(fmaf(scores[tile][n][2 * half + 1], SCALE_LOG2, offset));
                sum += low + high;
                probabilities[tile][n / 2][n % 2 * 2 + half] = pack_half2(low, high);
            }
            softmax->running_max[tile][half] = maximum;
            softmax->running_sum[tile][half] = sum;
        }
    UNROLL for (int n = 0; n < WARP_POSITIONS / 16; n++)
        UNROLL for (int step = 0; step < DIM_STEPS; step++) {
            uint b[4];
            load_matrices(true, values + (16 * n + LANE % 16) * VALUE_STRIDE + 2 * step + LANE / 16, b);
            UNROLL for (int i = 0; i < 2 * QUERY_TILES; i++)
                mma_16x8x16(false, probabilities[i / 2][n], b + i % 2 * 2, softmax->weighted_values[i / 2][2 * step + i % 2]);
        }
}

#if WARPS_P == 1
INLINE void store_results(const OnlineSoftmax *softmax, AttentionTask task, uint4 *, float *, float *out) {
    UNROLL for (int row = 0; row < 2 * QUERY_TILES; row++) {
        const float scale = 1.0f / reduce_group(false, softmax->running_sum[row / 2][row % 2]);
        const int query = WARP_INDEX * WARP_QUERIES + 8 * row + GROUP_ID;
        const int slot = task.first_slot + query / HEADS_PER_BLOCK;
        const int head = task.first_head + query % HEADS_PER_BLOCK;
        if (query >= task.active_tokens * HEADS_PER_BLOCK) continue;
        UNROLL for (int vector = 0; vector < HEAD_VECTORS; vector++) {
            const float *pair = softmax->weighted_values[row / 2][vector] + row % 2 * 2;
            const int dimension = vector * VECTOR_WIDTH + 2 * LANE_IN_GROUP;
            if (HEAD_DIM == HEAD_STRIDE) {
                store_operand_pair(OUTPUT_FORMAT, out, output_index(slot, head) + dimension, pair[0] * scale, pair[1] * scale);
                continue;
            }
            UNROLL for (int i = 0; i < 2; i++)
                if (dimension + i < HEAD_DIM) store_output(out, slot, head, dimension + i, pair[i] * scale);
        }
    }
}
#else
// Combines the warps' results through shared memory, as [WARPS_P][NUM_QUERIES][PARTIAL_FLOATS].
INLINE void store_results(const OnlineSoftmax *softmax, AttentionTask task, uint4 *shared, float *partials, float *out) {
    float *results = (float *)shared;
    BARRIER();
    UNROLL for (int half = 0; half < ROW_HALVES; half++) {
        const float sum = reduce_group(false, softmax->running_sum[0][half]);
        const int query = 8 * half + GROUP_ID;
        if (query >= NUM_QUERIES) continue;
        float *result = results + (WARP_INDEX * NUM_QUERIES + query) * PARTIAL_FLOATS;
        UNROLL for (int vector = 0; vector < HEAD_VECTORS; vector++) {
            const float *pair = softmax->weighted_values[0][vector] + 2 * half;
            store_float_pair(result + vector * VECTOR_WIDTH + 2 * LANE_IN_GROUP, pair[0], pair[1]);
        }
        if (LANE_IN_GROUP == 0) store_float_pair(result + PARTIAL_SUM, sum, softmax->running_max[0][half]);
    }
    BARRIER();
    UNROLL for (int first = 0; first < NUM_QUERIES * HEAD_DIM; first += BLOCK_SIZE) {
        const int query = (first + THREAD_INDEX) / HEAD_DIM, dimension = (first + THREAD_INDEX) % HEAD_DIM;
        if (query >= NUM_QUERIES) break;
        const float *result = results + query * PARTIAL_FLOATS;
        const int warp_stride = NUM_QUERIES * PARTIAL_FLOATS;
        float maximum = INITIAL_MAX, value = 0.0f, sum = 0.0f;
        UNROLL for (int warp = 0; warp < WARPS_P; warp++) maximum = fmaxf(maximum, result[warp * warp_stride + PARTIAL_MAX]);
        UNROLL for (int warp = 0; warp < WARPS_P; warp++, result += warp_stride) {
            const float rescale = exp2_approximate((result[PARTIAL_MAX] - maximum) * SCALE_LOG2);
            value = fmaf(rescale, result[dimension], value);
            sum = fmaf(rescale, result[PARTIAL_SUM], sum);
        }
        store_attention_result(task, query, dimension, value, sum, maximum * SCORE_SCALE, partials, out);
    }
}
#endif

INLINE void run_task(AttentionTask task, uint4 *shared, const float *queries, const uint4 *cache, int kv_capacity,
                     int window, float *partials, float *out) {
    uint4 *stages = shared + QUERY_WORDS;
    const int first_tile = max(task.first_split * KV_SPLIT_SIZE, task.first_position) / TILE_POSITIONS;
    const int last_tile = min(task.last_position, (task.last_split + 1) * KV_SPLIT_SIZE - 1) / TILE_POSITIONS;
    UNROLL for (int tile = first_tile, i = 0; i < NUM_STAGES - 1; tile++, i++) {
        if (tile <= last_tile) copy_tile(stages + (uint)tile % NUM_STAGES * STAGE_WORDS, cache, kv_capacity, task, tile * TILE_POSITIONS);
        commit_copies();
    }
    stage_queries(shared, queries, task);

    const int warp_q = WARP_INDEX / WARPS_P;
    const int warp_offset = WARP_INDEX % WARPS_P * WARP_POSITIONS;
    const int first_query = warp_q * WARP_QUERIES;
    const int earliest = query_position(task, first_query), latest = query_position(task, first_query + WARP_QUERIES - 1);
    OnlineSoftmax softmax = {};
    UNROLL for (int i = 0; i < 2 * QUERY_TILES; i++) softmax.running_max[i / 2][i % 2] = INITIAL_MAX;
    _Pragma("unroll 1") for (int tile = first_tile; tile <= last_tile; tile++) {
        wait_copies<NUM_STAGES - 2>();
        BARRIER();
        const int next = tile + NUM_STAGES - 1;
        if (next <= last_tile) copy_tile(stages + (uint)next % NUM_STAGES * STAGE_WORDS, cache, kv_capacity, task, next * TILE_POSITIONS);
        commit_copies();

        const int start = tile * TILE_POSITIONS + warp_offset;
        if (start > latest || first_query >= task.active_tokens * HEADS_PER_BLOCK) continue;
        const uint4 *stage = stages + (uint)tile % NUM_STAGES * STAGE_WORDS;
        Scores scores = {};
        compute_qk(shared + warp_q * QUERY_TILES * DIM_STEPS * WARP_SIZE, stage + warp_offset, scores);
        if (start + WARP_POSITIONS - 1 > earliest || start < window_start(latest, window))
            mask_scores(scores, task, first_query, start, window);
        accumulate_pv(scores, stage + KEY_WORDS + warp_offset * VALUE_STRIDE, &softmax);
    }
    store_results(&softmax, task, shared, partials, out);
}

KERNEL(const Token *tokens, int slot_count, const float *queries, const uint4 *cache, int kv_capacity, int window,
       int split_count, float *partials, float *out) {
    DYNAMIC_SHARED(shared);
    // The last tokens have the most work, so they start first.
    int slot = (CEIL_DIV(slot_count, TOKENS) - 1 - BLOCK_INDEX / split_count / HEAD_GROUPS) * TOKENS;
    launch_dependents();
#if TOKENS == 1
    const AttentionTask task = make_attention_task(tokens, slot, tokens[slot].sequence >= 0, window, split_count);
    const bool has_work = task.first_split <= task.last_split;
    if (has_work && gridDim.x <= MAX_PREFETCHING_BLOCKS) prefetch_split(cache, kv_capacity, task);
    wait_for_previous_grid();
    if (has_work) run_task(task, shared, queries, cache, kv_capacity, window, partials, out);
#else
    wait_for_previous_grid();
    // The block's slots may hold several sequences, which it takes one after another.
    for (const int end = min(slot + TOKENS, slot_count); slot < end;) {
        int last_group = slot;
        while (last_group + SEQUENCE_ALIGNMENT < end && tokens[last_group + SEQUENCE_ALIGNMENT].sequence == tokens[slot].sequence)
            last_group += SEQUENCE_ALIGNMENT;
        const int active_tokens = last_group - slot + count_active_tokens(tokens + last_group, SEQUENCE_ALIGNMENT);
        run_task(make_attention_task(tokens, slot, active_tokens, window, 1), shared, queries, cache, kv_capacity, window, partials, out);
        slot = last_group + SEQUENCE_ALIGNMENT;
        BARRIER();
    }
#endif
}
