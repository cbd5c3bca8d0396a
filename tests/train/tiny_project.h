#pragma once

#include <cstring>
#include <set>

#include "cli/darknet.h"
#include "stoker/base/error.h"
#include "stoker/base/random.h"
#include "support/crc32.h"

namespace stoker::test {

inline constexpr const char* kModernNet =
    "optimizer=adamw\nweight_average=0.99\nhead_priors=1\npolicy=sgdr\nmosaic=1\nmosaic_off=0.3";
inline constexpr const char* kModernHead = "loss=dense\niou_loss=ciou\nscale_x_y=2";

/// A data set of twelve noisy pictures with a bright square each, and a network that trains in milliseconds.
class TinyProject {
public:
    /// Of a repeated key the first counts, so `net_keys` overrides.
    explicit TinyProject(const std::string& net_keys = "", const std::string& head_keys = "",
                         const std::string& data_keys = "") {
        Random random(1);
        std::string list;
        for (int i = 0; i < 12; ++i) {
            const int left = random.between(0, 40);
            const int top = random.between(0, 40);
            std::string picture = "P6 64 64 255\n";
            for (int at = 0; at < 64 * 64; ++at) {
                const bool inside =
                    at % 64 >= left && at % 64 < left + 24 && at / 64 >= top && at / 64 < top + 24;
                for (int c = 0; c < 3; ++c)
                    picture += static_cast<char>(random.between(0, 60) + (inside ? 180 : 0));
            }
            folder_.write(fmt::format("set/{}.ppm", i), picture);
            folder_.write(fmt::format("set/{}.txt", i),
                          fmt::format("0 {} {} 0.375 0.375", (left + 12) / 64.0, (top + 12) / 64.0));
            list += fmt::format("{}.ppm\n", i);
        }
        folder_.write("set/all.txt", list);
        folder_.write("set/obj.names", "square");
        folder_.write("set/obj.data",
                      "classes=1\ntrain=all.txt\nvalid=all.txt\nnames=obj.names\nbackup=out\n" + data_keys);
        set_cfg(net_keys, head_keys);
    }

    void set_cfg(const std::string& net_keys, const std::string& head_keys = "") const {
        folder_.write("net.v2.cfg",
                      fmt::format("[net]\n{}\nbatch=4\nwidth=32\nheight=32\nchannels=3\nmax_batches="
                                  "20\nlearning_rate=0.002\nhue=.1\n"
                                  "[conv]\nfilters=32\nsize=3\nstride=2\npad=1\nbatch_normalize="
                                  "1\nactivation=leaky\n[conv]\nfilters=32\nsize=3\npad=1\nactivation=leaky\n"
                                  "[dropout]\n[maxpool]\nsize=4\nstride=4\n[conv]\nfilters=6\nsize=3\npad="
                                  "1\nactivation=linear\n[yolo]\nclasses=1\nanchors=12,12\n{}",
                                  net_keys, head_keys));
    }

    static Arguments command(const Arguments& more) {
        Arguments all = {"detector", "train", "set/obj.data", "net.v2.cfg", "-nogpu", "-dont_show",
                         "-seed",    "1",     "-threads",     "1"};
        all.insert(all.end(), more.begin(), more.end());
        return all;
    }
    Outcome train(const Arguments& more = {}) const { return run_darknet(command(more), path()); }
    Outcome train_ok(const Arguments& more = {}) const { return run_darknet_ok(command(more), path()); }

    const Path& path() const { return folder_.path(); }
    std::string weights(const std::string& suffix) const {
        return read_file(folder_ / ("out/net_" + suffix + ".weights"));
    }

    uint32_t checksum(const std::string& suffix) const { return crc32(weights(suffix)); }
    void remove_checkpoints() const { std::filesystem::remove_all(path() / "out"); }

    uint64_t seen(const std::string& suffix) const {
        uint64_t images = 0;
        std::memcpy(&images, weights(suffix).data() + 12, sizeof images);
        return images;
    }

    std::set<std::string> files() const {
        std::set<std::string> names;
        for (const auto& entry : std::filesystem::directory_iterator(folder_ / "out"))
            names.insert(to_text(entry.path().filename()));
        return names;
    }

private:
    TempFolder folder_;
};

/// The final weights of a run that nothing disturbs. It leaves no file.
inline uint32_t undisturbed(const TinyProject& project, const Arguments& flags = {}) {
    project.train_ok(flags);
    const uint32_t checksum = project.checksum("final");
    project.remove_checkpoints();
    return checksum;
}

}  // namespace stoker::test
