#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <map>

#include "cuda/stand_in/machine.h"
#include "stoker/base/buffer.h"

// Device memory is closed to the host, starts as NaN in every type, and lies between closed pages. The few
// bytes that alignment leaves beside it are watched. Freed addresses stay closed and are never reused.

namespace stoker::stand_in {
namespace {

constexpr size_t kGuard = size_t{1} << 16;  // a multiple of any page size
constexpr size_t kWatchedBytes = 256;
constexpr char kUnset = '\xff';

struct Block {
    char* data;
    size_t bytes;
    int device;  ///< -1 for pinned memory.
    bool freed = false;

    size_t open_bytes() const { return round_up(bytes + kWatchedBytes, kGuard); }
    char* open_end() const { return data + round_up(bytes, 256); }
    char* open_start() const { return open_end() - open_bytes(); }
    void protect(int access) const { mprotect(open_start(), open_bytes(), access); }

    bool margins_intact() const {
        const auto unset = [](char byte) { return byte == kUnset; };
        return std::all_of(std::max(open_start(), data - kWatchedBytes), data, unset) &&
               std::all_of(data + bytes, open_end(), unset);
    }
};

/// By the end of their guard.
std::map<const char*, Block> blocks;
std::vector<const Block*> live_device_blocks;
std::set<int> open_devices;

Block* block_around(const void* address) {
    const auto found = blocks.upper_bound(static_cast<const char*>(address));
    return found != blocks.end() && address >= found->second.open_start() - kGuard ? &found->second : nullptr;
}

size_t free_bytes() {
    size_t free = settings().cards[current_device()].memory;
    for (const Block* block : live_device_blocks)
        free -= block->device == current_device() ? block->bytes : 0;
    return free;
}

/// An allocation or a free may wait for peers, whose kernel waits in turn for one that is not launched.
cudaError_t refuse_while_launching() {
    if (!machine().devices[current_device()].launching) return cudaSuccess;
    return fault(cudaErrorLaunchTimeout,
                 "memory was allocated or freed while a collective was half launched");
}

cudaError_t allocate(void** data, size_t bytes, int device) {
    if (const cudaError_t status = refuse_while_launching(); status != cudaSuccess) return status;
    if (device >= 0 && bytes > free_bytes()) return cudaErrorMemoryAllocation;
    Block block{nullptr, bytes, device};
    void* pages =
        mmap(nullptr, block.open_bytes() + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return cudaErrorMemoryAllocation;
    block.data = static_cast<char*>(pages) + kGuard + block.open_bytes() - round_up(bytes, 256);
    block.protect(PROT_READ | PROT_WRITE);
    char* first = std::max(block.open_start(), block.data - kWatchedBytes);
    std::memset(first, kUnset, block.open_end() - first);
    const Block& kept = blocks.emplace(block.open_end() + kGuard, block).first->second;
    if (device >= 0) {
        kept.protect(PROT_NONE);
        live_device_blocks.push_back(&kept);
    }
    *data = block.data;
    ++machine().counts.allocations;
    ++machine().live_handles;
    return cudaSuccess;
}

cudaError_t release(void* data, bool pinned) {
    // A real free waits for the device, which must not be counted on, but may take for ever.
    block_until([] { return !machine().devices[current_device()].hangs; });
    const std::lock_guard lock(machine_lock());
    refuse_while_launching();
    Block* block = block_around(data);
    if (block == nullptr || block->freed || block->data != data || (block->device < 0) != pinned)
        return fault(cudaErrorInvalidValue, "a pointer was freed that is no live allocation of that kind");
    block->freed = true;
    std::erase(live_device_blocks, block);
    --machine().live_handles;
    const void* closed = mmap(block->open_start(), block->open_bytes(), PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (closed == MAP_FAILED) return fault(cudaErrorUnknown, "freed memory cannot be closed");
    return uncapturable_call([] { return cudaSuccess; });
}

thread_local std::jmp_buf* escape = nullptr;

void on_signal(int number) {
    if (escape != nullptr) _longjmp(*escape, number);
    std::signal(number, SIG_DFL);  // another thread's crash: it happens again on return
}

/// The number of the signal that ended `work`, or 0.
int signal_from(const std::function<void()>& work) {
    std::jmp_buf here;
    escape = &here;
    switch (_setjmp(here)) {
        case 0: break;
        case SIGSEGV: return SIGSEGV;
        default: return SIGILL;
    }
    work();
    return 0;
}

}  // namespace

Memory classify(const void* data, size_t bytes, int device) {
    const Block* block = block_around(data);
    if (block == nullptr) return Memory::pageable;
    const char* start = static_cast<const char*>(data);
    if (block->freed || start < block->data || start + bytes > block->data + block->bytes)
        return Memory::out_of_bounds;
    if (block->device < 0) return Memory::pinned;
    return block->device == device ? Memory::device : Memory::foreign_device;
}

void reset_memory() {
    live_device_blocks.clear();
}

void open_memory(int device) {
    if (!open_devices.insert(device).second) return;
    for (const Block* block : live_device_blocks) {
        if (block->device == device) block->protect(PROT_READ | PROT_WRITE);
    }
}

void run_device_work(const std::function<void()>& work) {
    // The compiler's alignment check traps with SIGILL or SIGTRAP.
    constexpr int kSignals[] = {SIGSEGV, SIGILL, SIGTRAP};
    struct sigaction action {};
    struct sigaction previous[3] = {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_NODEFER;
    for (int i = 0; i < 3; ++i) sigaction(kSignals[i], &action, &previous[i]);

    const int number = signal_from(work);
    escape = nullptr;
    if (number == SIGSEGV)
        fault(cudaErrorIllegalAddress, "device work touched memory outside any allocation");
    if (number == SIGILL) fault(cudaErrorMisalignedAddress, "a kernel made a misaligned access");
    machine().running_device = -1;

    for (const Block* block : live_device_blocks) {
        if (!open_devices.contains(block->device)) continue;
        if (!block->margins_intact())
            fault(block->device, cudaErrorIllegalAddress,
                  fmt::format("device work wrote beside a buffer of {} bytes", block->bytes));
        block->protect(PROT_NONE);
    }
    open_devices.clear();
    for (int i = 0; i < 3; ++i) sigaction(kSignals[i], &previous[i], nullptr);
}

}  // namespace stoker::stand_in

using namespace stoker::stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaMalloc(void** data, size_t bytes) {
    return uncapturable_call([&] { return allocate(data, bytes, current_device()); });
}

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned flags) {
    if (flags != cudaHostAllocPortable)
        return fault(cudaErrorInvalidValue, "memory is pinned for one device only");
    return uncapturable_call([&] { return allocate(data, bytes, -1); });
}

cudaError_t cudaFree(void* data) {
    return release(data, false);
}

cudaError_t cudaFreeHost(void* data) {
    return release(data, true);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    return api_call([&] {
        *free = free_bytes();
        *total = settings().cards[current_device()].memory;
        return cudaSuccess;
    });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
