#pragma once

#include <memory>
#include <span>
#include <string>

#include "stoker/backend/device_painter.h"
#include "stoker/data/device_feed.h"

namespace stoker {

/// Decodes files on a device, many at a time, and reduces them as the cache would.
class BatchDecoder {
public:
    /// Throws an Error if the device lacks the engine.
    BatchDecoder(Backend& backend, JpegEngine engine, size_t scratch_bytes);

    /// Waits until the files are at their places. Returns those that the device could not decode.
    std::vector<const FileToDecode*> decode(std::span<const FileToDecode> files);

    JpegEngine engine() const { return engine_; }
    std::string release() const { return decoder_->release(); }

private:
    JpegJob job_for(const FileToDecode& file) const;
    void run_jobs(std::vector<const FileToDecode*>& refused);

    Backend& backend_;
    JpegEngine engine_;
    Buffer scratch_;  ///< For the photos before they are reduced.
    std::unique_ptr<JpegDecoder> decoder_;
    std::unique_ptr<Event> done_;
    std::vector<JpegJob> jobs_;
    std::vector<const FileToDecode*> files_;  ///< Of the jobs.
};

}  // namespace stoker
