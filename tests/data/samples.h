#pragma once

#include <string>
#include <vector>

#include "stoker/data/loader.h"
#include "support/support.h"

namespace stoker::test {

/// A small data set on disk: black images with three rectangles, whose class is the channel that they light.
class BlockSet {
public:
    explicit BlockSet(int images, Size size = {96, 72}, const char* extension = "png");

    TempFolder folder;
    Dataset dataset;
};

/// Loads list.txt of the folder, which must be free of faults.
Dataset load_list(const TempFolder& folder, int classes = 3);

/// A loader's options with every augmentation off.
LoaderOptions plain_options(Size size = {64, 48}, int batch_images = 4);
/// And with nearly every one on.
LoaderOptions varied_options();

/// A hash of each sample of the next batches: pixels, truths and count.
std::vector<size_t> fingerprints(Loader& loader, int batches, int shard = 0);
std::vector<size_t> fingerprints(const Dataset& dataset, const CacheOptions& cache,
                                 const LoaderOptions& options, int batches);

}  // namespace stoker::test
