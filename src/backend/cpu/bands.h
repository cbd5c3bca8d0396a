#pragma once

#include <vector>

#include "backend/cpu/team.h"

namespace stoker {

/// Some rows of one image of a convolution's target, or some whole images.
struct Band {
    int image, images, row, rows;
};

/// A convolution seen as windows on a source, one for each pixel of a target, and cut into bands that fit a
/// thread's cache. Forward, the source is the input. Backward it is the output's delta, and the target's
/// pixels fall into one phase for each remainder of the strides, each with its own cells of the kernel.
///
/// The source of a band is staged: copied with its padding around it, so that no window needs a test.
class Bands {
public:
    struct Phase {
        std::vector<int> cells;          ///< Of the kernel.
        std::vector<ptrdiff_t> offsets;  ///< Of each cell from its window's start, in staged floats.
        std::vector<int32_t> windows;    ///< The staged pixel at which each starts. Empty for 0, 1, 2...
        std::vector<int32_t> targets;    ///< Each one's pixel in the band. The same.
        int first_row = 0, columns = 0;
    };

    /// There are about equal bands for each of `parts` threads.
    Bands(const ConvolutionShape& shape, bool backward, size_t parts);

    size_t count() const { return divide_up(images_, band_images_) * per_image_; }
    Band at(size_t index) const;
    const std::vector<Phase>& phases() const { return phases_; }
    /// How many windows of a phase a band has. They are the first ones in the lists.
    int windows_in(const Band& band, const Phase& phase) const;
    /// The band's pixels of the target, as one row.
    Tensor target_of(const Band& band, const Tensor& target) const;

    /// Whether each window is just the source's pixel of the same number.
    bool pointwise() const { return pointwise_; }
    /// From one pixel of a staged band to the next.
    int staged_stride() const { return staged_stride_; }
    /// It has room for a vector that hangs over the end.
    size_t staged_floats() const;
    /// Copies the band's source to `room`, through `map` if there is one.
    Tensor stage(const Kernels& kernels, const Band& band, const Tensor& source, const ChannelMap* map,
                 float* room) const;

private:
    /// Along one axis, position p of a phase reads the source at p * step + shift, for each of its taps.
    struct Axis {
        struct Tap {
            int cell, shift;
        };
        int source = 1, target = 1, step = 1;
        std::vector<std::vector<Tap>> phases;
        int lowest = 0, highest = 0;  ///< Of all shifts.

        Axis(const ConvolutionShape& shape, int input, int output, int stride, bool backward);
        int phase_count() const { return static_cast<int>(phases.size()); }
        /// Of the first `targets`, how many are in a phase.
        int positions(int targets, int phase = 0) const {
            return (targets - phase + phase_count() - 1) / phase_count();
        }
        /// The staged cells that they read.
        int span(int targets) const { return (positions(targets) - 1) * step + highest - lowest + 1; }
    };

    void choose_size(const ConvolutionShape& shape, int target_channels, size_t parts);
    Phase make_phase(int size, int down, int across) const;

    bool pointwise_;
    int images_;
    Axis down_, across_;
    int channels_, staged_stride_;
    int band_images_ = 1, band_rows_ = 1, per_image_ = 1;
    std::vector<Phase> phases_;
};

/// One filter for each channel.
inline bool is_depthwise(const ConvolutionShape& s) {
    return s.groups > 1 && s.groups == s.channels && s.groups == s.filters;
}

/// Pixels whose channels are a large power of two apart would share a few cache sets.
inline int spread_stride(int channels) {
    return channels % 128 == 0 ? channels + 16 : channels;
}

}  // namespace stoker
