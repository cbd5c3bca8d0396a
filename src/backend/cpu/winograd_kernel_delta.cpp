// A kernel's delta by Winograd's method: a sum over the tiles in the transformed domain, which is then
// restored.

#include "backend/cpu/convolutions.h"
#include "backend/cpu/tiles.h"

namespace stoker {
namespace {

/// A small kernel: each thread sums its own tiles into its own copy, inside its own cache.
class SumsApart : public ConvolutionPlan {
public:
    SumsApart(const Team& team, const ConvolutionShape& s, Tiles tiles)
        : team_(team),
          shape_(s),
          tiles_(std::move(tiles)),
          inputs_(MatricesLayout::by_panels(team, kBlock, s.channels)),
          deltas_(MatricesLayout::by_rows(team, kBlock, s.filters)),
          sums_(MatricesLayout::by_panels(team, s.filters, s.channels)) {}

    size_t workspace_bytes() const override { return team_.size() * own_floats() * sizeof(float); }

    void run(const ConvolutionData& data) override {
        const WinogradKernels& kernels = team_.kernels().winograd;
        const auto own = [&](size_t part) {
            return static_cast<float*>(data.workspace) + part * own_floats();
        };
        team_.share(tiles_.count(), [&](size_t part, size_t begin, size_t end) {
            const TileMatrices inputs = inputs_.at(own(part) + sums_.floats());
            const TileMatrices deltas = deltas_.at(inputs.first.data + inputs_.floats());
            for (size_t first = begin; first < end; first += kBlock) {
                const TileRange tiles = tiles_.range(first, std::min(kBlock, end - first));
                kernels.transform_input(shape_.input(data.input), tiles, inputs);
                kernels.transform_output_delta(shape_.output(data.output), tiles, deltas);
                multiply_matrices(team_,
                                  {.rows = shape_.filters,
                                   .columns = shape_.channels,
                                   .depth = static_cast<int>(tiles.count),
                                   .transposed = true,
                                   .adds = first > begin},
                                  deltas, inputs, sums_.at(own(part)));
            }
        });
        team_.share(shape_.filters, [&](size_t /*part*/, size_t begin, size_t end) {
            for (int part = 0; part < team_.size(); ++part) {
                kernels.add_kernel_delta(sums_.at(own(part), begin), shape_.channels,
                                         static_cast<int>(end - begin),
                                         static_cast<float*>(data.kernel) + begin * 9 * shape_.channels);
            }
        });
    }

    static constexpr size_t kBlock = 32;

private:
    size_t own_floats() const { return sums_.floats() + inputs_.floats() + deltas_.floats(); }

    const Team& team_;
    ConvolutionShape shape_;
    Tiles tiles_;
    MatricesLayout inputs_, deltas_, sums_;
};

/// A large kernel: all threads transform the input of a block of tiles. Then a thread takes a strip of the
/// filters through the rest, so that the transformed delta never goes to main memory.
class SumsByStrips : public ConvolutionPlan {
public:
    SumsByStrips(const Team& team, const ConvolutionShape& s, Tiles tiles)
        : team_(team),
          shape_(s),
          tiles_(std::move(tiles)),
          block_(even_block(tiles_.count(), 128, 1, 1)),
          strip_(even_block(s.filters, 64, team.size(), team.kernels().product.lanes)),
          inputs_(MatricesLayout::by_panels(team, block_, s.channels)),
          deltas_(MatricesLayout::by_rows(team, block_, static_cast<int>(strip_))),
          sums_(MatricesLayout::by_panels(team, strip_, s.channels)) {}

    size_t workspace_bytes() const override {
        return (inputs_.floats() + team_.size() * own_floats()) * sizeof(float);
    }

    void run(const ConvolutionData& data) override {
        auto* workspace = static_cast<float*>(data.workspace);
        for (size_t first = 0; first < tiles_.count(); first += block_) {
            const TileRange tiles = tiles_.range(first, block_);
            team_.share(tiles.count, [&](size_t /*part*/, size_t begin, size_t end) {
                team_.kernels().winograd.transform_input(shape_.input(data.input),
                                                         tiles_.range(first + begin, end - begin),
                                                         inputs_.at(workspace, begin));
            });
            team_.deal(divide_up(shape_.filters, strip_), [&](size_t part, size_t strip) {
                add_strip(data, tiles, static_cast<int>(strip * strip_),
                          workspace + inputs_.floats() + part * own_floats());
            });
        }
    }

private:
    size_t own_floats() const { return deltas_.floats() + sums_.floats(); }

    void add_strip(const ConvolutionData& data, const TileRange& tiles, int filter, float* own) const {
        const WinogradKernels& kernels = team_.kernels().winograd;
        const int filters = std::min(static_cast<int>(strip_), shape_.filters - filter);
        const TileMatrices deltas = deltas_.at(own), sums = sums_.at(own + deltas_.floats());
        kernels.transform_output_delta(shape_.output(data.output).slice(filter, filters), tiles, deltas);
        multiply_matrices(team_,
                          {.rows = filters,
                           .columns = shape_.channels,
                           .depth = static_cast<int>(tiles.count),
                           .transposed = true,
                           .streams_b = true},
                          deltas, inputs_.at(static_cast<float*>(data.workspace)), sums);
        kernels.add_kernel_delta(sums, shape_.channels, filters,
                                 static_cast<float*>(data.kernel) + ptrdiff_t{9} * filter * shape_.channels);
    }

    const Team& team_;
    ConvolutionShape shape_;
    Tiles tiles_;
    size_t block_, strip_;
    MatricesLayout inputs_, deltas_, sums_;
};

}  // namespace

PlanPointer plan_winograd_kernel_delta(const Team& team, const ConvolutionShape& s) {
    Tiles tiles(s, true);
    const bool small_kernel = s.kernel_count() <= size_t{9} * 128 * 128;
    if (small_kernel && tiles.count() >= team.size() * SumsApart::kBlock / 2)
        return std::make_unique<SumsApart>(team, s, std::move(tiles));
    return std::make_unique<SumsByStrips>(team, s, std::move(tiles));
}

}  // namespace stoker
