#pragma once

#include <string>

#include "stoker/backend/fast_paths.h"
#include "train/batch_decoder.h"

// The device's painter and decoder against the host's, which has `threads` for each device.

namespace stoker {

std::string paint_contest_name(const LoaderOptions& options, double threads);
Contest hold_paint_contest(Backend& backend, const Dataset& dataset, const LoaderOptions& options,
                           double threads);

std::string decode_contest_name(const BatchDecoder& decoder, const FileToDecode& specimen, double threads);
/// `room` is memory on the device, for the reduced images.
Contest hold_decode_contest(Backend& backend, BatchDecoder& decoder, std::span<const FileToDecode> specimens,
                            const Buffer& room, double threads);

}  // namespace stoker
