// Saves the hidden state of each sequence's last token, the only one that needs logits.

KERNEL(GLOBAL const Token *tokens, GLOBAL const Token *last_tokens, int length, GLOBAL const float *residual,
       GLOBAL float *last_hidden) {
    const Token token = tokens[BLOCK_INDEX];
    launch_dependents_and_wait();
    if (token.sequence < 0 || token.position != last_tokens[token.sequence].position) return;
    for (int i = THREAD_INDEX; i < length; i += BLOCK_SIZE)
        last_hidden[(long)token.sequence * length + i] = residual[(long)BLOCK_INDEX * length + i];
}
