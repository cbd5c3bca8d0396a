// The stand-in proves something only if it can fail. Here it meets each kind of mistake that it is for.

#include <unistd.h>

#include <array>

#include "backend/cuda/streams.h"
#include "cuda/stand_in/shadow/backend/cuda/kernels/launch.cuh"
#include "cuda/stand_in/stand_in.h"

namespace stoker::cuda {
namespace {

using stand_in::Schedule;

struct Device {
    stand_in::Installed machine;
    std::shared_ptr<Streams> streams = std::make_shared<Streams>(0);
    Buffer memory = streams->allocate(100 * sizeof(int));
    Buffer pinned = streams->allocate_pinned(2 * sizeof(int));

    explicit Device(stand_in::Settings settings = {}) : machine(std::move(settings)) {}

    template <typename Kernel, typename... Arguments>
    std::string run(Kernel* kernel, unsigned threads, const Arguments&... arguments) {
        return test::error_of([&] {
            launch(kernel, dim3(1), dim3(threads), streams->use(Queue::compute), arguments...);
            streams->finish();
        });
    }

    void copy(void* target, const void* source, cudaMemcpyKind kind, Queue queue) const {
        check(cudaMemcpyAsync(target, source, sizeof(int), kind, streams->use(queue)), "copying");
    }

    int first_value() const {
        copy(pinned.data(), memory.data(), cudaMemcpyDeviceToHost, Queue::compute);
        streams->finish();
        return *pinned.data<int>();
    }
};

__global__ void write_at(int* data, int index) {
    data[index] = 1;
}

__global__ void read_from_neighbour(int* data, int value, bool barrier) {
    __shared__ int staged[2];
    staged[threadIdx.x] = value;
    if (barrier) __syncthreads();
    if (threadIdx.x == 0) data[0] = staged[1];
}

__global__ void copy_vector(int* data, int index) {
    *reinterpret_cast<uint4*>(data + 8) = *reinterpret_cast<uint4*>(data + index);
}

/// Uploads 1, reads it on the compute queue, then uploads 2 to the same place.
int value_read(Schedule schedule, bool wait_for_upload, bool wait_for_reader) {
    const Device device({.schedule = schedule});
    int *host = device.pinned.data<int>(), *result = device.memory.data<int>(), *slot = result + 1;
    const auto uploaded = device.streams->create_event(), read = device.streams->create_event();
    host[0] = 1;
    host[1] = 2;
    device.copy(slot, host, cudaMemcpyHostToDevice, Queue::transfer);
    uploaded->record(Queue::transfer);
    if (wait_for_upload) uploaded->hold_back(Queue::compute);
    device.copy(result, slot, cudaMemcpyDeviceToDevice, Queue::compute);
    read->record(Queue::compute);
    if (wait_for_reader) read->hold_back(Queue::transfer);
    device.copy(slot, host + 1, cudaMemcpyHostToDevice, Queue::transfer);
    return device.first_value();
}

}  // namespace

TEST_CASE("a missing barrier shows in one of the thread orders") {
    int value = 0;
    const auto correct = [&](bool barrier, bool reversed) {
        Device device({.reversed = reversed});
        CHECK(device.run(read_from_neighbour, 2, device.memory.data<int>(), ++value, barrier) == "");
        return device.first_value() == value;
    };
    CHECK(correct(true, false));
    CHECK(correct(true, true));
    CHECK(!correct(false, false));
    CHECK(correct(false, true));
}

TEST_CASE("a missing wait shows under one of the schedules") {
    for (const Schedule schedule : {Schedule::late, Schedule::uploads_early, Schedule::eager})
        CHECK(value_read(schedule, true, true) == 1);
    CHECK(value_read(Schedule::late, false, true) == -1);
    CHECK(value_read(Schedule::uploads_early, true, false) == 2);
}

TEST_CASE("a kernel that leaves its buffer fails the device") {
    const auto fault_at = [](int index) {
        Device device;
        return device.run(write_at, 1, device.memory.data<int>(), index);
    };
    CHECK(fault_at(99) == "");
    CHECK_CONTAINS(fault_at(100), "wrote beside a buffer of 400 bytes");
    CHECK_CONTAINS(fault_at(-1), "wrote beside a buffer");
    CHECK_CONTAINS(fault_at(128), "outside any allocation");
}

TEST_CASE("a misaligned vector fails the device") {
    Device device;
    CHECK(device.run(copy_vector, 1, device.memory.data<int>(), 4) == "");
    CHECK_CONTAINS(device.run(copy_vector, 1, device.memory.data<int>(), 1), "misaligned");
}

TEST_CASE("host and device cannot use each other's memory") {
    Device device;
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);  // a system call reports what would crash a plain read
    CHECK(write(ends[1], device.pinned.data(), 1) == 1);
    CHECK(write(ends[1], device.memory.data(), 1) == -1);
    for (const int end : ends) close(end);
#if __has_builtin(__builtin_clear_padding)
    CHECK_CONTAINS(device.run(write_at, 1, ends.data(), 0), "pointer outside its device's memory");
#endif
}

}  // namespace stoker::cuda
