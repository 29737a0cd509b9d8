// Attention without tensor cores, with an online softmax. A block has a thread for each position of a split.

#include "kv_cache.h"
#include "split_kv.h"

// Threads take the values by vector and by slice, which is every NUM_SLICES-th position.
#define NUM_SLICES MIN(BLOCK_SIZE / HEAD_VECTORS, 32)
// Loads in flight for each thread. A single query has little else to hide their latency.
#define PREFETCH_DEPTH (NUM_QUERIES == 1 ? 8 : 2)

INLINE void compute_qk(GLOBAL const CacheElement *cache, int kv_capacity, int head, int position,
                       LOCAL const float *queries, float *scores) {
    for (int first = 0; first < HEAD_VECTORS; first += PREFETCH_DEPTH) {
        float keys[PREFETCH_DEPTH][VECTOR_WIDTH];
        UNROLL for (int d = 0; d < PREFETCH_DEPTH; d++)
            load_cache_vector(cache, key_index(kv_capacity, head, position, min(first + d, HEAD_VECTORS - 1)), keys[d]);
        UNROLL for (int d = 0; d < PREFETCH_DEPTH; d++) {
            if (HEAD_VECTORS % PREFETCH_DEPTH != 0 && first + d >= HEAD_VECTORS) continue;
            UNROLL for (int q = 0; q < NUM_QUERIES; q++) {
                float sum = 0.0f;
                UNROLL for (int i = 0; i < VECTOR_WIDTH; i++)
                    sum = fmaf(keys[d][i], queries[q * HEAD_STRIDE + (first + d) * VECTOR_WIDTH + i], sum);
                scores[q] += sum;
            }
        }
    }
}

// Adds this thread's slice of a split's positions `from` to `to`. A query's last sum is that of its weights.
INLINE void accumulate_pv(GLOBAL const CacheElement *cache, long first_vector, int from, int to,
                          LOCAL const float *weights, float sums[NUM_QUERIES][VECTOR_WIDTH + 1]) {
    for (int first = THREAD_INDEX / HEAD_VECTORS; first <= to; first += PREFETCH_DEPTH * NUM_SLICES) {
        float values[PREFETCH_DEPTH][VECTOR_WIDTH];
        UNROLL for (int d = 0; d < PREFETCH_DEPTH; d++)
            load_cache_vector(cache, first_vector + max(from, min(first + d * NUM_SLICES, to)) * HEAD_VECTORS, values[d]);
        UNROLL for (int d = 0; d < PREFETCH_DEPTH; d++)
            UNROLL for (int q = 0; q < NUM_QUERIES; q++) {
                const int position = first + d * NUM_SLICES;
                const float weight = position <= to ? weights[position * NUM_QUERIES + q] : 0.0f;
                UNROLL for (int i = 0; i < VECTOR_WIDTH; i++) sums[q][i] = fmaf(weight, values[d][i], sums[q][i]);
                sums[q][VECTOR_WIDTH] += weight;
            }
    }
}

KERNEL(GLOBAL const Token *RESTRICT tokens, int slot_count, GLOBAL const float *RESTRICT all_queries,
       GLOBAL const CacheElement *RESTRICT cache, int kv_capacity, int window, int split_count, GLOBAL float *partials,
       GLOBAL float *out) {
    SHARED float queries[NUM_QUERIES * HEAD_STRIDE];
    SHARED float reduction[REDUCTION_FLOATS(NUM_QUERIES)];
    // Holds a split's weights, and at the end each slice's sums.
    SHARED float scratch[BLOCK_SIZE * VECTOR_WIDTH + NUM_SLICES];

    const int first_slot = BLOCK_INDEX / split_count / HEAD_GROUPS * TOKENS;
    const int active_tokens = count_active_tokens(tokens + first_slot, TOKENS);
    const AttentionTask task = make_attention_task(tokens, first_slot, active_tokens, window, split_count);
    launch_dependents_and_wait();
    if (task.first_split > task.last_split) return;

    for (int i = THREAD_INDEX; i < NUM_QUERIES * HEAD_STRIDE; i += BLOCK_SIZE)
        queries[i] = all_queries[query_index(task, i / HEAD_STRIDE) + i % HEAD_STRIDE];
    BARRIER();

    const int slice = THREAD_INDEX / HEAD_VECTORS, vector = THREAD_INDEX % HEAD_VECTORS;
    float running_max[NUM_QUERIES], sums[NUM_QUERIES][VECTOR_WIDTH + 1] = {{0.0f}};
    UNROLL for (int q = 0; q < NUM_QUERIES; q++) running_max[q] = INITIAL_MAX;
    for (int split = task.first_split; split <= task.last_split; split++) {
        const int start = split * KV_SPLIT_SIZE;
        const int position = start + THREAD_INDEX;
        float scores[NUM_QUERIES] = {0.0f};
        if (position >= task.first_position && position <= task.last_position)
            compute_qk(cache, kv_capacity, task.kv_head, task.token.kv_offset + position, queries, scores);
        UNROLL for (int q = 0; q < NUM_QUERIES; q++)
            scores[q] = is_visible(query_position(task, q), position, window) ? scores[q] * SCORE_SCALE : MASKED_SCORE;
        BLOCK_REDUCE_MAX(scores, reduction);
        UNROLL_ALWAYS for (int q = 0; q < NUM_QUERIES; q++) {
            const float maximum = fmaxf(running_max[q], reduction[q]);
            const float rescale = expf(running_max[q] - maximum);
            UNROLL for (int i = 0; i <= VECTOR_WIDTH; i++) sums[q][i] *= rescale;
            running_max[q] = maximum;
            scratch[THREAD_INDEX * NUM_QUERIES + q] = expf(scores[q] - maximum);
        }
        BARRIER();
        if (slice < NUM_SLICES)
            accumulate_pv(cache, value_index(kv_capacity, task.kv_head, task.token.kv_offset + start, vector),
                          max(task.first_position - start, 0), min(task.last_position - start, KV_SPLIT_SIZE - 1), scratch, sums);
        BARRIER();
    }

    UNROLL for (int q = 0; q < NUM_QUERIES; q++) {
        if (slice < NUM_SLICES) {
            UNROLL for (int i = 0; i < VECTOR_WIDTH; i++) scratch[THREAD_INDEX * VECTOR_WIDTH + i] = sums[q][i];
            if (vector == 0) scratch[BLOCK_SIZE * VECTOR_WIDTH + slice] = sums[q][VECTOR_WIDTH];
        }
        BARRIER();
        for (int i = THREAD_INDEX; i < HEAD_DIM; i += BLOCK_SIZE) {
            float value = 0.0f, weight_sum = 0.0f;
            for (int s = 0; s < NUM_SLICES; s++) {
                value += scratch[s * HEAD_STRIDE + i];
                weight_sum += scratch[BLOCK_SIZE * VECTOR_WIDTH + s];
            }
            store_attention_result(task, q, i, value, weight_sum, running_max[q], partials, out);
        }
        BARRIER();
    }
}
