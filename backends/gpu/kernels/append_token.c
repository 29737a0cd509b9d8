// Appends each sequence's token to its output, and makes it the next input. A thread takes a
// sequence. The EOS ids follow the sequences in their buffer.

#include "logits.h"

KERNEL(GLOBAL Sequence *sequences, int sequence_count, int eos_count, GLOBAL const ulong *RESTRICT partial_argmax,
       GLOBAL Token *last_tokens, GLOBAL int *ids) {
    const int index = BLOCK_INDEX * BLOCK_SIZE + THREAD_INDEX;
    launch_dependents_and_wait();
    if (index >= sequence_count) return;
    Sequence sequence = sequences[index];
    Token token = last_tokens[index];
    const ulong argmax = reduce_argmax(partial_argmax, index);
    if (sequence.status == RUNNING) {
        sequence.position = ++token.position;
        if (argmax_key(argmax) == NON_FINITE_KEY) {
            sequence.status = NON_FINITE;
        } else {
            token.id = sequence.top_k ? sequence.sampled_id : (int)~(uint)argmax;
            ids[sequence.output_offset + sequence.generated_count++] = token.id;
            if (sequence.generated_count == sequence.max_new_tokens) sequence.status = FINISHED;
            GLOBAL const int *eos = (GLOBAL const int *)(sequences + sequence_count);
            for (int i = 0; i < eos_count; i++)
                if (eos[i] == token.id) sequence.status = FINISHED;
        }
        sequences[index] = sequence;
    }
    token.sequence = sequence.status == RUNNING ? index : -1;
    last_tokens[index] = token;
}
