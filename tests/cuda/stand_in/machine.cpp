#include "cuda/stand_in/machine.h"

#include <fmt/core.h>

#include <cstdlib>
#include <cstring>
#include <thread>

#include "backend/cuda/architectures.h"
#include "backend/cuda/shared_library.h"

namespace stoker::stand_in {
namespace {

thread_local int device_of_thread = 0;
thread_local cudaError_t last_error = cudaSuccess;

bool is_card(int index) {
    return index >= 0 && index < static_cast<int>(settings().cards.size());
}

void copy_text(const std::string& text, char* target, size_t room) {
    std::snprintf(target, room, "%s", text.c_str());
}

int nvml_initialize() {
    return 0;
}

int nvml_device(const char* bus_id, void** device) {
    *device = &machine();
    return std::strcmp(bus_id, "0000:10:00.0") == 0 ? 0 : 6;  // it knows only the first card
}

int nvml_utilization(void* /*device*/, unsigned* percentages) {
    percentages[0] = 97;
    percentages[1] = 40;
    return 0;
}

int nvml_driver(char* text, unsigned room) {
    copy_text(fmt::format("{}.1", settings().driver_version), text, room);
    return 0;
}

void* nvml_symbol(const std::string& name) {
    if (name == "nvmlInit_v2") return reinterpret_cast<void*>(nvml_initialize);
    if (name == "nvmlDeviceGetHandleByPciBusId_v2") return reinterpret_cast<void*>(nvml_device);
    if (name == "nvmlDeviceGetUtilizationRates") return reinterpret_cast<void*>(nvml_utilization);
    return name == "nvmlSystemGetDriverVersion" ? reinterpret_cast<void*>(nvml_driver) : nullptr;
}

}  // namespace

Machine& machine() {
    static Machine instance;
    return instance;
}

std::recursive_mutex& machine_lock() {
    static std::recursive_mutex lock;
    return lock;
}

int current_device() {
    return device_of_thread;
}

cudaError_t fault(int device, cudaError_t error, const std::string& text) {
    const std::lock_guard lock(machine_lock());
    Device& failed = machine().devices.at(device);
    if (failed.fault == cudaSuccess) {
        failed.fault = error;
        failed.fault_text = text;
    }
    return failed.fault;
}

cudaError_t fault(cudaError_t error, const std::string& text) {
    const std::lock_guard lock(machine_lock());
    return fault(machine().running_device >= 0 ? machine().running_device : current_device(), error, text);
}

void block_until(const std::function<bool()>& done) {
    constexpr int kMillisecondsOfForEver = 20'000;
    for (int tries = 0; tries < kMillisecondsOfForEver; ++tries) {
        if (const std::lock_guard lock(machine_lock()); done()) return;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    fault(cudaErrorLaunchTimeout, "the host would wait for ever");
    FAIL_CHECK("a call for device ", current_device(), " would never return");
}

cudaError_t api_call(const std::function<cudaError_t()>& body) {
    const std::lock_guard lock(machine_lock());
    const cudaError_t& lasting = machine().devices[current_device()].fault;
    cudaError_t status = lasting == cudaSuccess ? body() : cudaSuccess;
    if (lasting != cudaSuccess) status = lasting;
    if (status != cudaSuccess) last_error = status;
    return status;
}

cudaError_t library_call(const std::function<cudaError_t()>& call) {
    const cudaError_t before = last_error;
    const cudaError_t status = call();
    last_error = before;
    return status;
}

Installed::Installed(Settings settings) {
    machine() = {.settings = std::move(settings)};
    device_of_thread = 0;
    last_error = cudaSuccess;
    setenv("STOKER_CACHE", cache.path().c_str(), 1);
}

Installed::~Installed() {
    reset_nccl();
    if (!machine().may_leak) CHECK(machine().live_handles == 0);
    reset_queues();
    reset_memory();
}

bool is_in_use() {
    return true;
}

int most_cards() {
    return static_cast<int>(machine().devices.size());
}

Settings& settings() {
    return machine().settings;
}

Counts take_counts() {
    const std::lock_guard lock(machine_lock());
    return std::exchange(machine().counts, {});
}

void inject_fault(cudaError_t error, int device) {
    fault(device, error, "an injected fault");
}

void inject_hang(int device) {
    const std::lock_guard lock(machine_lock());
    machine().devices.at(device).hangs = true;
}

void inject_network_error(int device) {
    const std::lock_guard lock(machine_lock());
    machine().devices.at(device).lost_network = true;
}

void pass_time(double milliseconds) {
    const std::lock_guard lock(machine_lock());
    machine().clock += milliseconds;
}

void forgive_leaks() {
    const std::lock_guard lock(machine_lock());
    machine().may_leak = true;
}

}  // namespace stoker::stand_in

using namespace stoker::stand_in;

std::string_view stoker::cuda::compiled_architectures() {
    return settings().architectures;
}

void* stoker::cuda::find_symbol(Library library, const char* name, std::string& why_not) {
    if (library == Library::cudnn) return cudnn_symbol(name);
    if (library == Library::nvml) return nvml_symbol(name);
    if (library == Library::nvjpeg && settings().jpeg != Jpeg::not_installed) return nvjpeg_symbol(name);
    if (library == Library::nccl && settings().nccl_version > 0) return nccl_symbol(name);
    why_not = "no such file";
    return nullptr;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaGetLastError() {
    const std::lock_guard lock(machine_lock());
    return std::exchange(last_error, cudaSuccess);
}

const char* cudaGetErrorString(cudaError_t error) {
    const std::lock_guard lock(machine_lock());
    const Device& device = machine().devices[current_device()];
    if (error == device.fault) return device.fault_text.c_str();
    return error == cudaErrorMemoryAllocation ? "out of memory" : "the stand-in refused the call";
}

cudaError_t cudaDriverGetVersion(int* version) {
    *version = settings().driver_version;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
    if (settings().driver_version / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
    if (settings().cards.empty()) return cudaErrorNoDevice;
    *count = static_cast<int>(settings().cards.size());
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int index) {
    if (!is_card(index)) return cudaErrorInvalidDevice;
    device_of_thread = index;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int index) {
    if (!is_card(index)) return cudaErrorInvalidDevice;
    const Card& card = settings().cards[index];
    copy_text(card.name, properties->name, sizeof properties->name);
    properties->major = card.capability / 10;
    properties->minor = card.capability % 10;
    properties->totalGlobalMem = card.memory;
    properties->multiProcessorCount = 3;  // so few that even small tensors take the kernels' loops
    return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int room, int index) {
    copy_text(fmt::format("0000:1{}:00.0", index), text, room);
    return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* possible, int device, int peer) {
    if (!is_card(device) || !is_card(peer)) return cudaErrorInvalidDevice;
    *possible = settings().peer_access && device != peer ? 1 : 0;
    return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned /*flags*/) {
    return uncapturable_call([&] {
        if (!settings().peer_access || !is_card(peer) || peer == current_device())
            return cudaErrorInvalidDevice;
        const bool is_new = machine().devices[current_device()].open_peers.insert(peer).second;
        return is_new ? cudaSuccess : cudaErrorPeerAccessAlreadyEnabled;
    });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/, int threads,
                                                          size_t /*shared_bytes*/) {
    *blocks = 256 / threads;
    return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
