#include "data/samples.h"

#include "stoker/base/random.h"
#include "stoker/image/draw.h"

namespace stoker::test {

BlockSet::BlockSet(int images, Size size, const char* extension) {
    Random random(7);
    std::string list;
    for (int index = 0; index < images; ++index) {
        Image image(size, 3);
        fill_rectangle(image.mutable_view(), image.view().bounds(), {0, 0, 0});
        std::string labels;
        for (int id = 0; id < 3; ++id) {
            const float x = ((id + index) % 3 + random.uniform(0.35F, 0.65F)) / 3;
            const Rect block = pixel_rect(x, random.uniform(0.2F, 0.8F), random.uniform(0.12F, 0.2F),
                                          random.uniform(0.15F, 0.3F), size);
            Colour colour{};
            colour[id] = 255;
            fill_rectangle(image.mutable_view(), block, colour);
            labels += fmt::format("{} {} {} {} {}\n", id, (block.x + block.width / 2.0) / size.width,
                                  (block.y + block.height / 2.0) / size.height,
                                  1.0 * block.width / size.width, 1.0 * block.height / size.height);
        }
        const std::string name = fmt::format("block{}.{}", index, extension);
        save_image(image.view(), folder / name);
        folder.write(fmt::format("block{}.txt", index), labels);
        list += name + '\n';
    }
    folder.write("list.txt", list);
    dataset = load_list(folder);
}

Dataset load_list(const TempFolder& folder, int classes) {
    Diagnostics diagnostics;
    Dataset dataset = Dataset::load(folder / "list.txt", {.classes = classes}, diagnostics);
    REQUIRE(diagnostics.findings().empty());
    return dataset;
}

LoaderOptions plain_options(Size size, int batch_images) {
    return {.augment = {.flip = false, .jitter = 0, .max_boxes = 20},
            .width = size.width,
            .height = size.height,
            .batch_images = batch_images,
            .seed = 11,
            .max_batches = 1000,
            .threads = 2};
}

LoaderOptions varied_options() {
    LoaderOptions options = plain_options({32, 32});
    options.augment = {.flip_vertical = true,
                       .rotate90 = true,
                       .hue = 0.1F,
                       .saturation = 1.5F,
                       .exposure = 1.5F,
                       .blur = 3,
                       .gaussian_noise = 10,
                       .mosaic = true,
                       .resize_step = 4,
                       .jitter = 0.3F,
                       .resize = 1.5F,
                       .random = 1.2F,
                       .max_boxes = 20};
    return options;
}

std::vector<size_t> fingerprints(Loader& loader, int batches, int shard) {
    const auto hash = [](const void* data, size_t bytes) {
        return std::hash<std::string_view>()({static_cast<const char*>(data), bytes});
    };
    std::vector<size_t> hashes;
    while (batches-- > 0) {
        const BatchLease batch = loader.next(shard);
        for (int i = 0; i < batch->images; ++i) {
            hashes.push_back(hash(batch->image(i).pixels, batch->image_bytes()) + batch->truth_counts[i] +
                             3 * hash(batch->truths_of(i).data(), batch->max_boxes * sizeof(Truth)));
        }
    }
    return hashes;
}

std::vector<size_t> fingerprints(const Dataset& dataset, const CacheOptions& cache_options,
                                 const LoaderOptions& options, int batches) {
    ImageCache cache(cache_options);
    Loader loader(dataset, cache, options);
    return fingerprints(loader, batches);
}

}  // namespace stoker::test
