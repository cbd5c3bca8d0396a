#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "stoker/backend/backend.h"
#include "stoker/math/paint.h"

namespace stoker {

/// A file, and where on the device its pixels go. They are as the file stores them, and not yet upright.
struct JpegJob {
    std::string_view file;
    int divisor = 1;  ///< 1, 2, 4 or 8. The sides are rounded up.
    uint8_t* pixels = nullptr;
    size_t stride = 0;
};

enum class JpegEngine {
    hardware,  ///< The decoder that some cards have beside their cores. It alone takes a divisor.
    cores,
};

/// Decodes baseline JPEG files on a device. It may make up the pixels of a damaged one without a word.
class JpegDecoder {
public:
    virtual ~JpegDecoder() = default;

    /// The library's version, as one word.
    virtual std::string release() const = 0;
    virtual bool takes(std::string_view file) = 0;
    /// Queues the work on the transfer queue, which must have passed it before the next call and before the
    /// files go. After an Error no job has a result, but the decoder can be used again.
    virtual void decode(std::span<const JpegJob> jobs, int channels) = 0;
};

/// What the loader needs of a device. It must not outlive its back end, nor must a decoder.
class DevicePainter {
public:
    virtual ~DevicePainter() = default;

    virtual void paint(const PaintJob& job, Queue queue) = 0;
    virtual void reduce(const ReduceJob& job, Queue queue) = 0;
    /// Throws an Error that says why, if there is none.
    virtual std::unique_ptr<JpegDecoder> open_decoder(JpegEngine engine) = 0;
};

}  // namespace stoker
