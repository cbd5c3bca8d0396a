#include "cuda/stand_in/threads.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <csetjmp>
#include <cstring>
#include <memory>

#include "cuda/stand_in/machine.h"

// Each thread of a block is a fiber, and runs alone up to its next barrier. So a missing barrier lets one
// thread get as far ahead of the others as it possibly can, in one of the two orders.

namespace stoker::stand_in {

ThreadPlace place;  // NOLINT(bugprone-throwing-static-initialization): dim3 only lacks the noexcept

namespace {

constexpr unsigned kMostThreads = 1024;
constexpr size_t kStackBytes = (size_t{64} << 10) + 320;  // the odd part spreads the stacks over the cache

struct Fiber {
    std::jmp_buf at_start, at_barrier;
    enum class State { fresh, waiting, done } state = State::fresh;
    uint3 thread = {};
    std::unique_ptr<char[]> stack;
};

Fiber fibers[kMostThreads];
Fiber* running = nullptr;
std::jmp_buf scheduler;
const std::function<void()>* kernel_body = nullptr;

// Contexts only set up the stacks: switching them costs a system call, and _longjmp does not.
void fiber_main() {
    if (_setjmp(running->at_start) != 0) {
        (*kernel_body)();
        running->state = Fiber::State::done;
    }
    _longjmp(scheduler, 1);
}

void give_stack(Fiber& fiber) {
    fiber.stack.reset(new char[kStackBytes]);  // NOLINT(modernize-make-unique): most of it is never touched
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fiber.stack.get(), 0, kStackBytes};
    context.uc_link = nullptr;
    makecontext(&context, fiber_main, 0);
    running = &fiber;
    if (_setjmp(scheduler) == 0) setcontext(&context);
}

void resume(Fiber& fiber) {
    running = &fiber;
    place.thread = fiber.thread;
    if (_setjmp(scheduler) == 0)
        _longjmp(running->state == Fiber::State::fresh ? running->at_start : running->at_barrier, 1);
}

unsigned volume(dim3 size) {
    return size.x * size.y * size.z;
}

uint3 nth_index(unsigned n, dim3 size) {
    if (settings().reversed) n = volume(size) - 1 - n;
    return {n % size.x, n / size.x % size.y, n / size.x / size.y};
}

void run_block(unsigned threads) {
    for (unsigned i = 0; i < threads; ++i) fibers[i].state = Fiber::State::fresh;
    for (bool waiting = true; waiting;) {
        waiting = false;
        for (unsigned i = 0; i < threads; ++i) {
            if (fibers[i].state != Fiber::State::done) resume(fibers[i]);
            waiting |= fibers[i].state == Fiber::State::waiting;
        }
    }
}

void run_grid(dim3 grid, dim3 block, const std::function<void()>& body) {
    kernel_body = &body;
    place.grid_size = grid;
    place.block_size = block;
    for (unsigned i = 0; i < volume(block); ++i) {
        if (!fibers[i].stack) give_stack(fibers[i]);
        fibers[i].thread = nth_index(i, block);
    }
    for (unsigned i = 0; i < volume(grid); ++i) {
        place.block = nth_index(i, grid);
        run_block(volume(block));
    }
}

bool is_mapped(char* address) {
    static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    return msync(address - reinterpret_cast<uintptr_t>(address) % page, 1, MS_ASYNC) == 0;
}

}  // namespace

void block_barrier() {
    running->state = Fiber::State::waiting;
    if (_setjmp(running->at_barrier) == 0) _longjmp(scheduler, 1);
}

void check_argument(const void* argument, size_t bytes) {
    const std::lock_guard lock(machine_lock());
    for (size_t offset = 0; offset + sizeof(char*) <= bytes; offset += sizeof(char*)) {
        char* word = nullptr;
        std::memcpy(&word, static_cast<const char*>(argument) + offset, sizeof word);
        const uintptr_t top = reinterpret_cast<uintptr_t>(word) >> 44;
        if (top == 0 || top > 15) continue;  // too small or too large for an address
        if (classify(word, 0) != Memory::device && is_mapped(word))
            fault(cudaErrorIllegalAddress, "a kernel was given a pointer outside its device's memory");
    }
}

cudaError_t queue_kernel(cudaStream_t stream, dim3 grid, dim3 block, std::function<void()> body) {
    if (volume(block) == 0 || volume(block) > kMostThreads || block.z > 64 || volume(grid) == 0 ||
        grid.y > 65535 || grid.z > 65535) {
        return cudaErrorInvalidConfiguration;
    }
    return queue_launch(stream, [grid, block, body = std::move(body)] { run_grid(grid, block, body); });
}

}  // namespace stoker::stand_in
