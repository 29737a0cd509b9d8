// Runs a kernel's threads as fibers. Each warp runs as far as it can before the next starts, and the
// order alternates between blocks, so a missing barrier changes the result.
#include "scheduler.h"

#include <ucontext.h>

#include <algorithm>
#include <memory>

Dim threadIdx, blockIdx, gridDim;
char *emulator_dynamic_shared;
Block *current_block;
Thread *current_thread;

namespace {

constexpr unsigned STACK_BYTES = 64 << 10;
constexpr char POISON = -1; // a NaN in every format
void *scheduler_jump_buffer[5];
std::vector<Thread *> idle_threads;
unsigned launch_count;

// swapcontext would make a system call at each switch.
[[gnu::noipa]] void jump(void **target) { __builtin_longjmp(target, 1); }
[[gnu::noipa]] void switch_fiber(void **source, void **target) {
    if (!__builtin_setjmp(source)) jump(target);
}

[[noreturn]] void report_kernel_violation(const char *rule) {
    report_violation(std::string(current_block->launch->kernel->name) + ": " + rule);
}

void run_fiber() {
    for (;;) {
        yield(EXIT);
        current_thread->has_waited = false;
        current_thread->committed_groups = 0;
        current_thread->pending_copies.clear();
        current_block->launch->kernel->run(current_block->parameters.data());
        if (!current_thread->has_waited) report_kernel_violation("a thread exits without waiting for the previous grid");
    }
}

[[gnu::noipa]] void create_thread() {
    static unsigned created_count;
    const unsigned stack_bytes = STACK_BYTES + created_count++ % 64 * 64; // spreads the stacks over cache sets
    current_thread = idle_threads.emplace_back(new Thread{});
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {new char[stack_bytes], 0, stack_bytes};
    makecontext(&context, run_fiber, 0);
    if (!__builtin_setjmp(scheduler_jump_buffer)) setcontext(&context);
}

YieldReason run_warp(Block &block, unsigned first_thread, bool is_reversed) {
    Thread **lanes = &block.threads[first_thread];
    for (;;) {
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            threadIdx.x = first_thread + (is_reversed ? WARP_SIZE - 1 - lane : lane);
            current_thread = block.threads[threadIdx.x];
            switch_fiber(scheduler_jump_buffer, current_thread->jump_buffer);
        }
        const YieldReason reason = lanes[0]->yield_reason;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            if (lanes[lane]->yield_reason != reason) report_kernel_violation("a warp diverges at a warp-wide instruction or a barrier");
        if (reason >= BARRIER) return reason;
        execute_warp_instruction(lanes);
    }
}

std::unique_ptr<Block> create_block(Launch &launch, unsigned index) {
    const CompiledKernel *kernel = launch.kernel;
    auto block = std::make_unique<Block>(&launch, index, false, has_defect(kernel->name));
    for (uint64_t &argument : launch.arguments) block->parameters.push_back(&argument);
    while (idle_threads.size() < kernel->block_size) create_thread();
    block->threads.assign(idle_threads.end() - kernel->block_size, idle_threads.end());
    idle_threads.resize(idle_threads.size() - kernel->block_size);
    block->dynamic_shared.assign(launch.dynamic_shared_bytes, POISON);
    block->saved_static_shared.assign(kernel->static_shared_end - kernel->static_shared_start, POISON);
    return block;
}

// Runs a block until it exits, or while it is early until it waits for the previous grid.
void run_block(Block &block) {
    const CompiledKernel *kernel = block.launch->kernel;
    current_block = &block;
    blockIdx.x = block.index;
    gridDim.x = block.launch->grid_size;
    emulator_dynamic_shared = block.dynamic_shared.data();
    std::ranges::copy(block.saved_static_shared, kernel->static_shared_start);
    const unsigned warp_count = kernel->block_size / WARP_SIZE;
    const bool is_reversed = (block.index + launch_count / 2) % 2;
    YieldReason reason = BARRIER;
    while (reason == BARRIER) {
        for (unsigned i = 0; i < warp_count; i++) {
            const YieldReason warp_reason = run_warp(block, (is_reversed ? warp_count - 1 - i : i) * WARP_SIZE, is_reversed);
            if (i > 0 && warp_reason != reason) report_kernel_violation("warps diverge at a barrier");
            reason = warp_reason;
        }
    }
    if (reason == GRID_WAIT) {
        block.saved_static_shared.assign(kernel->static_shared_start, kernel->static_shared_end);
        return;
    }
    idle_threads.insert(idle_threads.end(), block.threads.begin(), block.threads.end());
    block.threads.clear();
}

void run_grid(Launch &launch, Block *early_block) {
    launch_count++;
    for (unsigned i = 0; i < launch.grid_size; i++) {
        const unsigned index = launch_count % 2 ? launch.grid_size - 1 - i : i;
        if (!early_block || index != early_block->index) {
            run_block(*create_block(launch, index));
        } else if (!early_block->threads.empty()) {
            early_block->is_early = false;
            run_block(*early_block);
        }
    }
}

} // namespace

void yield(YieldReason reason) {
    current_thread->yield_reason = reason;
    switch_fiber(current_thread->jump_buffer, scheduler_jump_buffer);
}

void emulator_barrier() { yield(BARRIER); }

void emulator_wait_for_previous_grid() {
    current_thread->has_waited = true;
    if (current_block->is_early && !has_defect("pdl")) yield(GRID_WAIT);
}

void run_operations(std::vector<Operation> &operations) {
    for (size_t first = 0, end; first < operations.size(); first = end) {
        // A chain is an operation and the PDL launches that follow it. Their first or last blocks start first.
        std::vector<std::unique_ptr<Block>> early_blocks(1);
        for (end = first + 1; end < operations.size() && operations[end].launch.uses_pdl; end++) {
            Launch &launch = operations[end].launch;
            Block &block = *early_blocks.emplace_back(create_block(launch, end % 3 ? 0 : launch.grid_size - 1));
            block.is_early = true;
            run_block(block);
        }
        for (size_t i = first; i < end; i++) {
            if (operations[i].launch.kernel) run_grid(operations[i].launch, early_blocks[i - first].get());
            else operations[i].function();
        }
    }
}
