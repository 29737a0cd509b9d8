// Attention reads the cache in splits of KV_SPLIT_SIZE positions, counted from the sequence's start,
// so that no sum depends on the batch. In decode each split has its own block, which stores a
// partial result: the weighted values, the sum of the weights, and the maximum score.

#include "operand.h"

#define PARTIAL_SUM HEAD_STRIDE
#define PARTIAL_MAX (HEAD_STRIDE + 1)
#define PARTIAL_FLOATS (HEAD_STRIDE + 4)
#define INITIAL_MAX (-1.0e30f)
#define MASKED_SCORE as_float(0xff800000u)
#define OUTPUT_SIZE (NUM_HEADS * HEAD_DIM)
#define OUTPUT_STRIDE (CEIL_DIV(OUTPUT_SIZE, VECTOR_WIDTH) * VECTOR_WIDTH)

INLINE int window_start(int position, int window) { return max(0, position - (window - 1)); }

INLINE long partial_index(Token token, int split, int head) {
    return ((long)(token.kv_offset / KV_SPLIT_SIZE + token.sequence + split) * NUM_HEADS + head) * PARTIAL_FLOATS;
}

INLINE long output_index(long slot, int head) { return slot * OUTPUT_STRIDE + head * HEAD_DIM; }

// Also zeroes the padding, since passes store different formats in the same buffer.
INLINE void store_output(GLOBAL float *out, int slot, int head, int dimension, float value) {
    store_operand(OUTPUT_FORMAT, out, output_index(slot, head) + dimension, value);
    if (head > 0 || dimension > 0) return;
    for (int i = OUTPUT_SIZE; i < OUTPUT_STRIDE; i++) store_operand(OUTPUT_FORMAT, out, output_index(slot, 0) + i, 0.0f);
}

#ifdef HEADS_PER_BLOCK
// A block reads one KV head once for several queries: HEADS_PER_BLOCK heads of up to TOKENS
// consecutive tokens of one sequence. Query q is head q % HEADS_PER_BLOCK of token q / HEADS_PER_BLOCK.
#define NUM_QUERIES (TOKENS * HEADS_PER_BLOCK)
#define HEAD_GROUPS (NUM_HEADS / HEADS_PER_BLOCK)

// The work of a block. It is empty if first_split > last_split.
typedef struct {
    Token token; // the first
    int first_slot, active_tokens, first_head, kv_head;
    int first_position, last_position; // that any of the queries attends to
    int split, first_split, last_split;
    bool is_complete; // no other block has a part of these queries
} AttentionTask;

// Blocks are ordered [token tile][head group][split].
INLINE AttentionTask make_attention_task(GLOBAL const Token *tokens, int first_slot, int active_tokens, int window,
                                         int split_count) {
    AttentionTask task;
    task.token = tokens[first_slot];
    task.first_slot = first_slot;
    task.active_tokens = active_tokens;
    task.first_head = BLOCK_INDEX / split_count % HEAD_GROUPS * HEADS_PER_BLOCK;
    task.kv_head = task.first_head / (NUM_HEADS / NUM_KV_HEADS);
    task.first_position = window_start(task.token.position, window);
    task.last_position = task.token.position + active_tokens - 1;
    task.split = BLOCK_INDEX % split_count;
    task.first_split = task.first_position / KV_SPLIT_SIZE + task.split;
    task.last_split = active_tokens ? task.last_position / KV_SPLIT_SIZE : -1;
    task.is_complete = split_count == 1 || task.first_position / KV_SPLIT_SIZE == task.last_split;
    if (split_count > 1) task.last_split = min(task.first_split, task.last_split);
    return task;
}

INLINE long query_index(AttentionTask task, int query) {
    const long slot = task.first_slot + query / HEADS_PER_BLOCK;
    return (slot * NUM_HEADS + task.first_head + query % HEADS_PER_BLOCK) * HEAD_STRIDE;
}

INLINE int query_position(AttentionTask task, int query) {
    return min(task.token.position + query / HEADS_PER_BLOCK, task.last_position);
}

INLINE bool is_visible(int query_position, int position, int window) {
    return (uint)(query_position - position) < (uint)window;
}

// Stores one dimension of a query's weighted values, as the output or as a partial result.
INLINE void store_attention_result(AttentionTask task, int query, int dimension, float value, float weight_sum,
                                   float max_score, GLOBAL float *partials, GLOBAL float *out) {
    if (query / HEADS_PER_BLOCK >= task.active_tokens) return;
    const int head = task.first_head + query % HEADS_PER_BLOCK;
    if (task.is_complete) {
        store_output(out, task.first_slot + query / HEADS_PER_BLOCK, head, dimension, value / weight_sum);
        return;
    }
    partials += partial_index(task.token, task.split, head);
    partials[dimension] = value;
    if (dimension == 0) store_float_pair(partials + PARTIAL_SUM, weight_sum, max_score);
}
#endif
