#include "stoker/cluster/averaging.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/bytes.h"

namespace stoker {
namespace {

class HostAverager final : public Averager {
public:
    HostAverager(size_t count, Cluster& cluster) : count_(count), cluster_(cluster) {}

    std::string name() const override { return cluster_.size() > 1 ? "MPI" : "host memory"; }

    void average(std::span<float* const> buffers) override {
        float* mean = buffers[0];
        for (const float* other : buffers.subspan(1)) {
            for (size_t i = 0; i < count_; ++i) mean[i] += other[i];
        }
        cluster_.sum({mean, count_});
        const auto replicas = static_cast<float>(buffers.size() * cluster_.size());
        for (size_t i = 0; i < count_; ++i) mean[i] /= replicas;
        for (float* other : buffers.subspan(1)) std::copy_n(mean, count_, other);
    }

private:
    size_t count_;
    Cluster& cluster_;
};

}  // namespace

std::unique_ptr<Averager> make_host_averager(size_t count, Cluster& cluster) {
    return std::make_unique<HostAverager>(count, cluster);
}

int find_wrong_average(Averager& averager, std::span<Backend* const> backends,
                       std::span<float* const> buffers, size_t count, Cluster& cluster) {
    // Replica r holds the pattern times (r + 1)^2. Unlike r + 1, no replica's own values are the mean.
    const size_t local = backends.size(), bytes = count * sizeof(float);
    std::vector<float> values(count), pattern(count);
    for (size_t i = 0; i < count; ++i) pattern[i] = 1 + static_cast<float>(mix_bits(i) % 1000) / 1000;
    for (size_t replica = 0; replica < local; ++replica) {
        const auto number = static_cast<float>(cluster.rank() * local + replica + 1);
        for (size_t i = 0; i < count; ++i) values[i] = pattern[i] * number * number;
        backends[replica]->upload_now(buffers[replica], values.data(), bytes);
    }
    averager.average(buffers);

    const auto all = static_cast<float>(local * cluster.size());
    const float mean = (all + 1) * (2 * all + 1) / 6;
    std::vector<std::string> checksums;
    int wrong = -1;
    for (size_t replica = 0; replica < local; ++replica) {
        backends[replica]->download_now(values.data(), buffers[replica], bytes);
        const std::string checksum =
            std::to_string(hash_bytes({reinterpret_cast<char*>(values.data()), bytes}));
        if (replica == 0) checksums = cluster.exchange(checksum);
        bool right = checksum == checksums[0];
        for (size_t i = 0; i < count; ++i)
            right = right && std::abs(values[i] / (pattern[i] * mean) - 1) < 1e-5F;
        if (!right && wrong < 0) wrong = static_cast<int>(replica);
    }
    return wrong;
}

}  // namespace stoker
