#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <string>
#include <vector>

#include "stoker/backend/devices.h"
#include "support/support.h"

// A CUDA runtime that runs on the host, under the unchanged back end and its real kernels. It is stricter
// than a GPU, and reports what it dislikes as a GPU does: by an error that every later call to that device
// returns. Any threads may drive its devices. cuDNN is the real library for descriptors and plans; only
// running a plan is imitated. NCCL and nvJPEG are imitated as a whole.

namespace stoker::stand_in {

/// When queued work runs. Correct code gives the same result under all three.
enum class Schedule {
    late,           ///< Only when the host waits, and only as far as it waits for.
    uploads_early,  ///< The same, but uploads overtake whatever they are not ordered behind.
    eager,          ///< At once.
};

/// What nvJPEG can decode on.
enum class Jpeg { not_installed, cores, hardware };

struct Card {
    std::string name = "Stand-in";
    int capability = 86;
    size_t memory = size_t{8} << 30;
};

struct Settings {
    std::vector<Card> cards = {Card{}};
    std::string architectures = "60-real,70-real,75-real,80-real,90";  ///< Of the build.
    int driver_version = CUDART_VERSION;                               ///< 0: there is no driver.
    Schedule schedule = Schedule::late;
    /// Runs blocks and threads from the last to the first.
    bool reversed = false;
    /// As if cuDNN made a call that a capture forbids.
    bool convolutions_spoil_captures = false;
    /// Multiplies the results of convolutions, as a broken library would.
    float distortion = 1;
    /// Convolutions take every tensor for dense.
    bool ignores_strides = false;
    /// The same, only for those that are fused with other operations.
    float fused_distortion = 1;
    /// cuDNN offers the engines that it compiles at run time. Then it goes on doing so in this process.
    bool lists_compiled_engines = false;
    /// In this run of a graph, counted from 1, convolutions overflow.
    int overflowing_replay = 0;
    /// Replaces the engines' made-up times.
    std::function<float(int64_t engine)> engine_milliseconds;
    /// Called when a device comes to a graph: the place to inject a fault into a run.
    std::function<void(int device)> before_replay;

    /// Called when NCCL has launched a collective on some devices of a group, and not yet on the others.
    std::function<void()> while_half_launched;

    bool peer_access = true;
    /// What goes straight from another device to this one is lost without a word, as behind an IOMMU.
    int deaf_device = -1;
    int nccl_version = 22809;  ///< 0: it is not installed.

    Jpeg jpeg = Jpeg::hardware;
    bool jpeg_swaps_colours = false;
    /// nvJPEG refuses the files of this width, and any batch that has one.
    int unsupported_jpeg_width = 0;
};

struct Counts {
    /// Waits for a whole stream, and copies with pageable memory.
    int blocking_syncs = 0;
    int event_waits = 0;
    /// Event waits after which the device had no kernel left to run.
    int drains = 0;
    /// Of device memory, pinned memory, streams, events and graphs.
    int allocations = 0;
    /// Kernels and convolutions that were queued one by one.
    int plain_launches = 0;
    int graph_launches = 0;
    int convolutions_planned = 0;
    int engines_compiled = 0;
    int timings = 0;
    int peer_copies = 0;
    /// Each counts once, when all its ranks have arrived with the same arguments.
    int all_reduces = 0;
    int jpegs_decoded = 0, jpegs_scaled = 0;
};

/// Installs a fresh machine, with an empty cache folder. It must outlive its back ends.
class Installed {
public:
    explicit Installed(Settings settings = {});
    Installed(const Installed&) = delete;
    Installed& operator=(const Installed&) = delete;
    /// Fails the test if anything has not been freed, unless forgive_leaks() was called.
    ~Installed();

    const test::TempFolder cache;
};

/// Marks a test case that holds for a real card too. gpu_tests runs those, with real_card.cpp in place of the
/// stand-in. There the settings have no effect and the counts stay 0.
#define ALSO_ON_A_CARD doctest::test_suite("gpu")
/// For tests that count calls, or have no use for the contests and their time.
constexpr CudaOptions kPlain = {.fast_paths = FastPathUse::off};
/// False on a real card.
bool is_in_use();
/// How many cards a machine can have.
int most_cards();

/// These may be changed while the machine is idle.
Settings& settings();
/// The counts since the last call.
Counts take_counts();
/// Makes a device fail for good. Others that wait for it wait for ever.
void inject_fault(cudaError_t error, int device = 0);
/// Makes a device stop without an error.
void inject_hang(int device);
/// Makes NCCL report a lost connection for a device. Its all-reduces then end only by an abort.
void inject_network_error(int device);
/// Moves on the clock that events read.
void pass_time(double milliseconds);
/// The bytes of a unique id, as another process would send them.
std::string new_nccl_id();
/// For a test in which the back ends are given up.
void forgive_leaks();

/// The number of every engine that was compiled at run time.
constexpr int64_t kCompiledEngine = 1000;
/// What running a convolution adds to the device's clock depends only on the number of its engine.
float engine_milliseconds(int64_t engine);
/// The numbers of the engines that have run since the last call, in order.
std::vector<int64_t> take_engines_run();

}  // namespace stoker::stand_in
