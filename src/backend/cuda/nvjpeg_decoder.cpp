#include "backend/cuda/jpeg_decoder.h"

// After the toolkit's own headers, as a Python package may keep others beside this one.
#include <nvjpeg.h>

#include <algorithm>
#include <bit>
#include <tuple>
#include <vector>

#include "backend/cuda/shared_library.h"
#include "stoker/base/error.h"

namespace stoker::cuda {
namespace {

struct Nvjpeg : Imports<Library::nvjpeg> {
    STOKER_IMPORT(property, nvjpegGetProperty);
    STOKER_IMPORT(create, nvjpegCreateEx);
    STOKER_IMPORT(destroy, nvjpegDestroy);
    STOKER_IMPORT(pad_device_memory, nvjpegSetDeviceMemoryPadding);
    STOKER_IMPORT(pad_pinned_memory, nvjpegSetPinnedMemoryPadding);
    STOKER_IMPORT(create_state, nvjpegJpegStateCreate);
    STOKER_IMPORT(destroy_state, nvjpegJpegStateDestroy);
    STOKER_IMPORT(create_header, nvjpegJpegStreamCreate);
    STOKER_IMPORT(destroy_header, nvjpegJpegStreamDestroy);
    STOKER_IMPORT(parse_header, nvjpegJpegStreamParseHeader);
    STOKER_IMPORT(is_supported, nvjpegDecodeBatchedSupported);
    STOKER_IMPORT(create_settings, nvjpegDecodeParamsCreate);
    STOKER_IMPORT(destroy_settings, nvjpegDecodeParamsDestroy);
    STOKER_IMPORT(set_format, nvjpegDecodeParamsSetOutputFormat);
    STOKER_IMPORT(set_scale, nvjpegDecodeParamsSetScaleFactor);
    STOKER_IMPORT(begin_batch, nvjpegDecodeBatchedInitialize);
    STOKER_IMPORT(decode_batch, nvjpegDecodeBatched);
    STOKER_IMPORT(decode_scaled_batch, nvjpegDecodeBatchedEx);

    std::string release() const {
        int major = 0, minor = 0, patch = 0;
        property(MAJOR_VERSION, &major);
        property(MINOR_VERSION, &minor);
        property(PATCH_LEVEL, &patch);
        return fmt::format("{}.{}.{}", major, minor, patch);
    }
};

/// Without this flag nvJPEG repeats the colour samples, where libjpeg interpolates them.
#ifdef NVJPEG_FLAGS_UPSAMPLING_WITH_INTERPOLATION
constexpr unsigned kFlags = NVJPEG_FLAGS_UPSAMPLING_WITH_INTERPOLATION;
#else
constexpr unsigned kFlags = NVJPEG_FLAGS_DEFAULT;
#endif

/// Each time that one of its buffers grows, nvJPEG waits for the whole device.
constexpr size_t kDevicePadding = size_t{16} << 20, kPinnedPadding = size_t{4} << 20;

void check(nvjpegStatus_t status, const char* doing) {
    if (status != NVJPEG_STATUS_SUCCESS)
        fail("nvJPEG failed while {} (status {})", doing, static_cast<int>(status));
}

template <typename Handle>
using Held = std::unique_ptr<std::remove_pointer_t<Handle>, nvjpegStatus_t (*)(Handle)>;

const unsigned char* bytes_of(std::string_view file) {
    return reinterpret_cast<const unsigned char*>(file.data());
}

class NvjpegDecoder final : public JpegDecoder {
public:
    NvjpegDecoder(const Nvjpeg& api, const Streams& streams, JpegEngine engine)
        : api_(api),
          streams_(streams),
          on_hardware_(engine == JpegEngine::hardware),
          library_(open()),
          state_(make(api.create_state, api.destroy_state)),
          header_(make(api.create_header, api.destroy_header)) {
        check(api.pad_device_memory(kDevicePadding, library_.get()), "starting");
        check(api.pad_pinned_memory(kPinnedPadding, library_.get()), "starting");
    }

    ~NvjpegDecoder() override {
        try {
            streams_.finish();  // also selects the device, whose memory the handles free
        } catch (const Error&) {
            // Freeing would wait for a device that has failed or was given up.
            for (auto& settings : settings_) std::ignore = settings.release();
            std::ignore = std::tuple(header_.release(), state_.release(), library_.release());
        }
    }

    std::string release() const override { return api_.release(); }

    bool takes(std::string_view file) override {
        if (!on_hardware_) return true;
        int refused = 1;  // nvJPEG's "is_supported" is 0 for a file that it takes
        return api_.parse_header(library_.get(), bytes_of(file), file.size(), header_.get()) ==
                   NVJPEG_STATUS_SUCCESS &&
               api_.is_supported(library_.get(), header_.get(), &refused) == NVJPEG_STATUS_SUCCESS &&
               refused == 0;
    }

    void decode(std::span<const JpegJob> jobs, int channels) override {
        cudaStream_t stream = streams_.use(Queue::transfer);
        const nvjpegOutputFormat_t format = channels == 1 ? NVJPEG_OUTPUT_Y : NVJPEG_OUTPUT_RGBI;
        files_.clear();
        lengths_.clear();
        targets_.clear();
        for (const JpegJob& job : jobs) {
            files_.push_back(bytes_of(job.file));
            lengths_.push_back(job.file.size());
            targets_.push_back({{job.pixels}, {job.stride}});
        }
        // This also clears what a failed batch has left.
        check(api_.begin_batch(library_.get(), state_.get(), static_cast<int>(jobs.size()), 1, format),
              "starting a batch");
        if (std::ranges::all_of(jobs, [](const JpegJob& job) { return job.divisor == 1; })) {
            return check(api_.decode_batch(library_.get(), state_.get(), files_.data(), lengths_.data(),
                                           targets_.data(), stream),
                         "decoding");
        }
        scales_.clear();
        for (const JpegJob& job : jobs) scales_.push_back(settings_for(scales_.size(), job.divisor, format));
        check(api_.decode_scaled_batch(library_.get(), state_.get(), files_.data(), lengths_.data(),
                                       targets_.data(), scales_.data(), stream),
              "decoding at a reduced size");
    }

private:
    Held<nvjpegHandle_t> open() const {
        streams_.use(Queue::transfer);
        nvjpegHandle_t handle = nullptr;
        const nvjpegStatus_t status =
            api_.create(on_hardware_ ? NVJPEG_BACKEND_HARDWARE : NVJPEG_BACKEND_GPU_HYBRID, nullptr, nullptr,
                        kFlags, &handle);
        if (on_hardware_ && status == NVJPEG_STATUS_ARCH_MISMATCH)
            fail("the GPU has no hardware JPEG decoder");
        check(status, "starting");
        return {handle, api_.destroy};
    }

    template <typename Handle>
    Held<Handle> make(nvjpegStatus_t (*create)(nvjpegHandle_t, Handle*),
                      nvjpegStatus_t (*destroy)(Handle)) const {
        Handle handle = nullptr;
        check(create(library_.get(), &handle), "starting");
        return {handle, destroy};
    }

    nvjpegDecodeParams_t settings_for(size_t index, unsigned divisor, nvjpegOutputFormat_t format) {
        if (index == settings_.size()) settings_.push_back(make(api_.create_settings, api_.destroy_settings));
        nvjpegDecodeParams_t settings = settings_[index].get();
        check(api_.set_format(settings, format), "choosing a format");
        check(api_.set_scale(settings, static_cast<nvjpegScaleFactor_t>(std::countr_zero(divisor))),
              "choosing a scale");
        return settings;
    }

    Nvjpeg api_;
    const Streams& streams_;
    bool on_hardware_;
    Held<nvjpegHandle_t> library_;
    Held<nvjpegJpegState_t> state_;
    Held<nvjpegJpegStream_t> header_;
    std::vector<Held<nvjpegDecodeParams_t>> settings_;
    std::vector<const unsigned char*> files_;
    std::vector<size_t> lengths_;
    std::vector<nvjpegImage_t> targets_;
    std::vector<nvjpegDecodeParams_t> scales_;
};

}  // namespace

std::unique_ptr<JpegDecoder> open_nvjpeg(const Streams& streams, JpegEngine engine) {
    const Nvjpeg api;
    if (!api.fault().empty()) throw Error(cannot_load("nvJPEG", api.fault()));
    return std::make_unique<NvjpegDecoder>(api, streams, engine);
}

std::string describe_nvjpeg() {
    const Nvjpeg api;
    return api.fault().empty() ? "nvJPEG " + api.release() : cannot_load("nvJPEG", api.fault());
}

}  // namespace stoker::cuda
