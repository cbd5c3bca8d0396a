#include "backend/reference/reference_painter.h"

#include "stoker/base/error.h"

namespace stoker {
namespace {

class ReferencePainter final : public DevicePainter {
public:
    void paint(const PaintJob& job, Queue /*queue*/) override {
        for (int image = 0; image < job.images; ++image) {
            for (int y = 0; y < job.height; ++y) {
                for (int x = 0; x < job.width; ++x)
                    job.channels == 1 ? job.paint<1>(image, x, y) : job.paint<3>(image, x, y);
            }
        }
    }

    void reduce(const ReduceJob& job, Queue /*queue*/) override {
        for (int y = 0; y < job.height; ++y) {
            for (int x = 0; x < job.width; ++x) job.channels == 1 ? job.reduce<1>(x, y) : job.reduce<3>(x, y);
        }
    }

    std::unique_ptr<JpegDecoder> open_decoder(JpegEngine /*engine*/) override {
        throw Error("the reference back end has no JPEG decoder");
    }
};

}  // namespace

DevicePainter& reference_painter() {
    static ReferencePainter painter;
    return painter;
}

}  // namespace stoker
