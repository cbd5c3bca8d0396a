#include <nvjpeg.h>

#include <cstring>
#include <map>
#include <string>

#include "cuda/stand_in/machine.h"
#include "stoker/image/baseline_jpeg.h"
#include "stoker/image/codec.h"

// nvJPEG as its header describes it, on the host's decoder. It reads the files only when the stream comes to
// the batch, ignores their orientation, and is as silent about damage as the real one.

struct nvjpegHandle {
    int device;
    bool hardware;
};

struct nvjpegJpegState {
    int batch = 0;  ///< 0 until it is initialised, and again after a failure.
    nvjpegOutputFormat_t format = NVJPEG_OUTPUT_UNCHANGED;
};

struct nvjpegJpegStream {
    bool supported = false;
};

struct nvjpegDecodeParams {
    nvjpegOutputFormat_t format = NVJPEG_OUTPUT_UNCHANGED;
    nvjpegScaleFactor_t scale = NVJPEG_SCALE_NONE;
};

namespace stoker::stand_in {
namespace {

std::string_view file_of(const unsigned char* data, size_t length) {
    return {reinterpret_cast<const char*>(data), length};
}

template <typename Handle>
nvjpegStatus_t create(Handle** handle, Handle value) {
    const std::lock_guard lock(machine_lock());
    *handle = new Handle(value);
    ++machine().live_handles;
    return NVJPEG_STATUS_SUCCESS;
}

template <typename Handle>
nvjpegStatus_t create_part(nvjpegHandle_t /*library*/, Handle** handle) {
    return create(handle, Handle{});
}

template <typename Handle>
nvjpegStatus_t destroy(Handle* handle) {
    const std::lock_guard lock(machine_lock());
    delete handle;
    --machine().live_handles;
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t property(libraryPropertyType type, int* value) {
    *value = type == MAJOR_VERSION ? NVJPEG_VER_MAJOR : 0;
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t create_library(nvjpegBackend_t backend, nvjpegDevAllocator_t* /*device*/,
                              nvjpegPinnedAllocator_t* /*pinned*/, unsigned /*flags*/,
                              nvjpegHandle_t* handle) {
    const bool hardware = backend == NVJPEG_BACKEND_HARDWARE;
    if (hardware && settings().jpeg != Jpeg::hardware) return NVJPEG_STATUS_ARCH_MISMATCH;
    return create(handle, {current_device(), hardware});
}

nvjpegStatus_t set_padding(size_t /*bytes*/, nvjpegHandle_t /*library*/) {
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t parse_header(nvjpegHandle_t /*library*/, const unsigned char* data, size_t length,
                            nvjpegJpegStream_t header) {
    const auto jpeg = read_baseline_jpeg(file_of(data, length));
    header->supported = jpeg && jpeg->size.width != settings().unsupported_jpeg_width;
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t is_supported(nvjpegHandle_t /*library*/, nvjpegJpegStream_t header, int* answer) {
    *answer = header->supported ? 0 : 1;
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t set_format(nvjpegDecodeParams_t parameters, nvjpegOutputFormat_t format) {
    parameters->format = format;
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t set_scale(nvjpegDecodeParams_t parameters, nvjpegScaleFactor_t scale) {
    parameters->scale = scale;
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t begin_batch(nvjpegHandle_t /*library*/, nvjpegJpegState_t state, int batch, int threads,
                           nvjpegOutputFormat_t format) {
    if (batch < 1 || threads < 1) return NVJPEG_STATUS_INVALID_PARAMETER;
    *state = {batch, format};
    return NVJPEG_STATUS_SUCCESS;
}

void decode_file(std::string file, int channels, int divisor, const nvjpegImage_t& target) {
    if (const size_t exif = file.find("Exif"); exif != std::string::npos) file[exif] = 'e';
    DecodedImage decoded;
    Decoder().decode(file, channels, {}, decoded);
    const ImageView whole = decoded.image.view();
    for (int y = 0; y < whole.height; y += divisor) {
        uint8_t* pixel = target.channel[0] + y / divisor * target.pitch[0];
        for (int x = 0; x < whole.width; x += divisor, pixel += channels) {
            Colour mean{};
            std::memcpy(mean.data(), whole.at(x, y), channels);
            if (divisor > 1)
                mean = mean_colour(whole.crop(Rect{x, y, divisor, divisor}.within(whole.bounds())));
            if (settings().jpeg_swaps_colours) std::swap(mean[0], mean[2]);
            std::memcpy(pixel, mean.data(), channels);
        }
    }
    ++machine().counts.jpegs_decoded;
    machine().counts.jpegs_scaled += divisor > 1 ? 1 : 0;
}

nvjpegStatus_t decode_scaled_batch(nvjpegHandle_t library, nvjpegJpegState_t state,
                                   const unsigned char* const* data, const size_t* lengths,
                                   nvjpegImage_t* targets, nvjpegDecodeParams_t* parameters,
                                   cudaStream_t stream) {
    if (state->batch == 0) return NVJPEG_STATUS_NOT_INITIALIZED;
    if (library->device != current_device()) return NVJPEG_STATUS_EXECUTION_FAILED;
    for (int i = 0; i < state->batch; ++i) {
        const std::string_view file = file_of(data[i], lengths[i]);
        const int divisor = parameters != nullptr ? 1 << parameters[i]->scale : 1;
        if ((divisor > 1 && !library->hardware) ||
            (parameters != nullptr && parameters[i]->format != state->format))
            return NVJPEG_STATUS_INVALID_PARAMETER;
        const auto jpeg = read_baseline_jpeg(file);
        if (!jpeg || jpeg->size.width == settings().unsupported_jpeg_width) {
            state->batch = 0;
            return NVJPEG_STATUS_JPEG_NOT_SUPPORTED;
        }
        const auto work = [=, channels = state->format == NVJPEG_OUTPUT_Y ? 1 : 3, target = targets[i]] {
            decode_file(std::string(file), channels, divisor, target);
        };
        if (library_call([&] { return queue_launch(stream, work); }) != cudaSuccess)
            return NVJPEG_STATUS_EXECUTION_FAILED;
    }
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t decode_batch(nvjpegHandle_t library, nvjpegJpegState_t state, const unsigned char* const* data,
                            const size_t* lengths, nvjpegImage_t* targets, cudaStream_t stream) {
    return decode_scaled_batch(library, state, data, lengths, targets, nullptr, stream);
}

}  // namespace

void* nvjpeg_symbol(const std::string& name) {
// The cast checks ours against the header's declaration.
#define STOKER_STANDS_IN(function, ours) \
    { #function, reinterpret_cast < void*>(static_cast <decltype(&(function))>(ours)) }
    static const std::map<std::string, void*> symbols = {
        STOKER_STANDS_IN(nvjpegGetProperty, property),
        STOKER_STANDS_IN(nvjpegCreateEx, create_library),
        STOKER_STANDS_IN(nvjpegDestroy, destroy),
        STOKER_STANDS_IN(nvjpegSetDeviceMemoryPadding, set_padding),
        STOKER_STANDS_IN(nvjpegSetPinnedMemoryPadding, set_padding),
        STOKER_STANDS_IN(nvjpegJpegStateCreate, create_part),
        STOKER_STANDS_IN(nvjpegJpegStateDestroy, destroy),
        STOKER_STANDS_IN(nvjpegJpegStreamCreate, create_part),
        STOKER_STANDS_IN(nvjpegJpegStreamDestroy, destroy),
        STOKER_STANDS_IN(nvjpegJpegStreamParseHeader, parse_header),
        STOKER_STANDS_IN(nvjpegDecodeBatchedSupported, is_supported),
        STOKER_STANDS_IN(nvjpegDecodeParamsCreate, create_part),
        STOKER_STANDS_IN(nvjpegDecodeParamsDestroy, destroy),
        STOKER_STANDS_IN(nvjpegDecodeParamsSetOutputFormat, set_format),
        STOKER_STANDS_IN(nvjpegDecodeParamsSetScaleFactor, set_scale),
        STOKER_STANDS_IN(nvjpegDecodeBatchedInitialize, begin_batch),
        STOKER_STANDS_IN(nvjpegDecodeBatched, decode_batch),
        STOKER_STANDS_IN(nvjpegDecodeBatchedEx, decode_scaled_batch)};
#undef STOKER_STANDS_IN
    const auto found = symbols.find(name);
    return found == symbols.end() ? nullptr : found->second;
}

}  // namespace stoker::stand_in
