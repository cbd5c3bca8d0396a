#pragma once

#include <span>
#include <vector>

#include "libdarknet/boxes.h"
#include "stoker/embed/hosted_detector.h"

namespace stoker::libdarknet {

/// What get_network_boxes() is asked for.
struct BoxRequest {
    Size picture;
    float threshold;
    bool relative = false, letterboxed = false;
};

/// Darknet's way to detect: a prediction stays in the network, and its boxes are asked for afterwards. Like
/// Darknet's, it serves one thread at a time.
class Network {
public:
    /// Takes the CPU if `gpu` is negative, or if no GPU can be used.
    Network(const Path& cfg, const Path& weights, int gpu, int batch);

    const Model& model() const { return hosted_.model(); }

    // One that fails leaves no prediction behind.
    void predict(const image& picture, bool letterbox);
    /// So many images of the network's size, one after the other.
    void predict_batch(const float* planes, int count);

    /// Of one of the pictures of the latest prediction, before NMS.
    Boxes boxes(int picture, const BoxRequest& request);
    /// The last head's output, as [pictures][channels][rows][columns].
    float* last_output();

private:
    Boxes boxes_in_tiles(float threshold);
    Boxes boxes_in_heads(int picture, const BoxRequest& request) const;

    HostedDetector hosted_;
    std::vector<float> input_, last_output_;
    std::vector<std::vector<float>> outputs_;  ///< For each head, of all the pictures.
    int pictures_ = 0;
    /// For a model that detects in tiles. They wait for a threshold, as all their outputs could not be kept.
    Image whole_picture_;
    bool in_tiles_ = false;
};

}  // namespace stoker::libdarknet
