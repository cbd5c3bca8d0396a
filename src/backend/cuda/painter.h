#pragma once

#include "backend/cuda/jpeg_decoder.h"
#include "backend/cuda/kernels/paint_kernels.h"

namespace stoker::cuda {

class GpuPainter final : public DevicePainter {
public:
    explicit GpuPainter(const Streams& streams) : streams_(streams) {}

    void paint(const PaintJob& job, Queue queue) override { paint_samples(streams_.use(queue), job); }
    void reduce(const ReduceJob& job, Queue queue) override { reduce_photo(streams_.use(queue), job); }
    std::unique_ptr<JpegDecoder> open_decoder(JpegEngine engine) override {
        return open_nvjpeg(streams_, engine);
    }

private:
    const Streams& streams_;
};

}  // namespace stoker::cuda
