#pragma once

#include <span>
#include <string_view>

#include "stoker/math/head_figures.h"
#include "stoker/model/layer.h"

namespace stoker {

class Head;
struct Candidate;

/// What fed one head in a forward pass, on the host: [images][rows][columns][channels].
struct HeadOutput {
    const Head* head = nullptr;
    HeadGrid grid;
    const float* values = nullptr;
    /// If a device has decoded them, each image's claims above `least_score`. Then `values` may be null.
    const std::vector<Candidate>* candidates = nullptr;
    float least_score = 0;

    /// Head::decode() for one image, from the candidates if they will do.
    void decode(int index, float threshold, std::vector<Candidate>& found) const;
    size_t image_size() const;
    const float* image(int index) const { return values + index * image_size(); }
};

/// One class's claim on a box, in fractions of the network's input. Claims on one box follow each other.
struct Candidate {
    int place = 0;  ///< Tells the boxes of one head apart.
    Box box;
    int class_id = 0;
    float score = 0;
};

/// What a program that edits a cfg's text must know of a kind of head.
struct HeadTraits {
    int darknet_type = 0;  ///< Darknet's number for the kind, which it prints.
    int box_channels = 0;  ///< Of one anchor, without the classes.
    /// It has no mask, and its anchors are in cells.
    bool anchors_in_cells = false;
    bool takes_dense_loss = false;
    /// Whether its `map` key renames what is found, and not only the labels.
    bool renames_detections = false;
    /// Without them it has no `anchors`, `mask` or `num`, and `box_channels` means nothing.
    bool has_anchors = true;
};

/// What one channel of a head's input stands for.
struct ChannelMeaning {
    enum class Kind { box, objectness, class_score };

    Kind kind = Kind::box;
    int index = 0;   ///< The class, or which of the box's channels it is.
    int anchor = 0;  ///< Its place in the mask; 0 in a head without anchors.

    bool operator==(const ChannelMeaning&) const = default;
};

/// Null for a section that is no head.
const HeadTraits* find_head_traits(std::string_view section);

/// A layer that turns its input into boxes, and that has a loss. No other layer reads it.
class Head : public LayerKind {
public:
    virtual int classes() const = 0;
    /// The channels that it needs for so many classes, and how they come about, in words.
    virtual int channels_for(int classes) const = 0;
    virtual std::string explain_channels(int classes) const = 0;
    virtual ChannelMeaning meaning_of(int channel) const = 0;
    /// Null for a head without anchors.
    virtual const AnchorHead* anchors() const = 0;
    /// Whether it has a key with a value for each class.
    virtual bool weighs_classes() const = 0;

    /// Adds the steps of the loss, once the forward pass is whole. It is called on the first head of each
    /// type, with the layers of all that have this type, so that objects can be assigned over all scales
    /// together.
    virtual void emit_loss(Emitter& e, std::span<const int> scales) const = 0;
    /// The cost to display for a mini-batch. Training does not depend on it.
    virtual LossParts report(const HeadFigures& figures) const = 0;
    /// One image's part of that, in a mini-batch of `images`. `outputs` are those of all heads.
    virtual LossParts image_loss(std::span<const HeadOutput> outputs, size_t own, int image,
                                 std::span<const Truth> truths, int images) const = 0;

    /// Sets a bias for each of its channels to what suits the objects of so many images. False if it has no
    /// priors.
    virtual bool set_priors(const HeadGrid& grid, std::span<const Truth> truths, size_t images,
                            float* biases) const = 0;

    /// Adds every claim of one image whose score is above `threshold`.
    virtual void decode(const HeadGrid& grid, const float* values, float threshold,
                        std::vector<Candidate>& found) const = 0;
    /// The same for the one class 0, "any object".
    virtual void propose(const HeadGrid& grid, const float* values, float threshold,
                         std::vector<Candidate>& found) const = 0;
    /// Whether it finds an object more than once.
    virtual bool needs_nms() const { return true; }

    // Its output is its input, densely and in FP32.
    Shape shape(const LayerContext& at) const final;
    Value forward(Emitter& e) const final;
};

inline size_t HeadOutput::image_size() const {
    return static_cast<size_t>(grid.rows) * grid.columns * head->channels_for(head->classes());
}

}  // namespace stoker
