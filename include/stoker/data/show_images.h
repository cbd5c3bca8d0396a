#pragma once

#include <span>
#include <string>

#include "stoker/data/loader.h"

namespace stoker {

/// For -show_imgs: saves each sample with its boxes as aug_<iteration>_<index>.jpg, counting iterations
/// from 1 as the log does. Classes without a name show their number.
void save_augmented_images(const Batch& batch, std::span<const std::string> class_names, const Path& folder);

}  // namespace stoker
