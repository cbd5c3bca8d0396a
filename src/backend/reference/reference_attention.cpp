#include "backend/reference/reference_attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace stoker {
namespace {

/// One head of one image.
struct OneHead {
    const Tensor& x;
    const Attention& attention;
    size_t task;  ///< Counts the heads through all images.
    size_t pixels = x.pixels() / x.images;
    int channels = x.channels / attention.heads, key_dim = attention.key_dim;
    int first_value = 2 * key_dim, value_dim = channels - first_value;
    double scale = 1 / std::sqrt(key_dim);

    /// Its own channels of one of its pixels.
    float* at(const Tensor& t, size_t pixel) const {
        return t.pixel<float>(task / attention.heads * pixels + pixel) +
               task % attention.heads * (t.channels / attention.heads);
    }

    /// One query's weight for each pixel. Returns the logarithm of their denominator.
    double weigh(size_t query, std::vector<double>& weights) const {
        weights.assign(pixels, 0);
        for (size_t key = 0; key < pixels; ++key) {
            for (int c = 0; c < key_dim; ++c)
                weights[key] += scale * at(x, query)[c] * at(x, key)[key_dim + c];
        }
        const double largest = std::ranges::max(weights);
        double sum = 0;
        for (double& weight : weights) sum += weight = std::exp(weight - largest);
        for (double& weight : weights) weight /= sum;
        return largest + std::log(sum);
    }

    void forward(const Tensor& y) const {
        std::vector<double> weights;
        for (size_t query = 0; query < pixels; ++query) {
            const double log_sum = weigh(query, weights);
            if (attention.log_sums != nullptr)
                attention.log_sums[task * pixels + query] = static_cast<float>(log_sum);
            for (int c = 0; c < value_dim; ++c) {
                double sum = 0;
                for (size_t key = 0; key < pixels; ++key) sum += weights[key] * at(x, key)[first_value + c];
                at(y, query)[c] = static_cast<float>(sum);
            }
        }
    }

    void backward(const Tensor& dy, const Tensor& dx) const {
        std::vector<double> weights, sums(pixels * channels);
        for (size_t query = 0; query < pixels; ++query) {
            weigh(query, weights);
            std::vector<double> weight_deltas(pixels);
            double mean = 0;
            for (size_t key = 0; key < pixels; ++key) {
                for (int c = 0; c < value_dim; ++c) {
                    const double given = at(dy, query)[c];
                    weight_deltas[key] += given * at(x, key)[first_value + c];
                    sums[key * channels + first_value + c] += given * weights[key];
                }
                mean += weights[key] * weight_deltas[key];
            }
            for (size_t key = 0; key < pixels; ++key) {
                const double delta = scale * weights[key] * (weight_deltas[key] - mean);
                for (int c = 0; c < key_dim; ++c) {
                    sums[query * channels + c] += delta * at(x, key)[key_dim + c];
                    sums[key * channels + key_dim + c] += delta * at(x, query)[c];
                }
            }
        }
        for (size_t i = 0; i < sums.size(); ++i)
            at(dx, i / channels)[i % channels] = static_cast<float>(sums[i]);
    }
};

}  // namespace

void reference_attend(const Tensor& x, const Attention& attention, const Tensor& y) {
    for (size_t task = 0; task < static_cast<size_t>(x.images) * attention.heads; ++task)
        OneHead{x, attention, task}.forward(y);
}

void reference_attend_backward(const Tensor& x, const Attention& attention, const Tensor& dy,
                               const Tensor& dx) {
    for (size_t task = 0; task < static_cast<size_t>(x.images) * attention.heads; ++task)
        OneHead{x, attention, task}.backward(dy, dx);
}

}  // namespace stoker
