#pragma once

#include "backend/cuda/streams.h"
#include "stoker/backend/device_painter.h"

namespace stoker::cuda {

/// Throws an Error if the build, the machine or the card lacks what it needs.
std::unique_ptr<JpegDecoder> open_nvjpeg(const Streams& streams, JpegEngine engine);

/// For `darknet version`.
std::string describe_nvjpeg();

}  // namespace stoker::cuda
