#include <algorithm>
#include <iterator>
#include <stdexcept>

#include "model/layer_tools.h"

namespace stoker {

void HeadOutput::decode(int index, float threshold, std::vector<Candidate>& found) const {
    if (candidates != nullptr && threshold >= least_score) {
        std::ranges::copy_if(candidates[index], std::back_inserter(found),
                             [&](const Candidate& claim) { return claim.score > threshold; });
        return;
    }
    if (values == nullptr) throw std::logic_error("a lower threshold than the device was given");
    head->decode(grid, image(index), threshold, found);
}

Shape Head::shape(const LayerContext& at) const {
    return at.input_shape();
}

Value Head::forward(Emitter& e) const {
    const Value raw = e.program.new_tensor(DataType::f32, e.options.images, e.layer().shape);
    e.program.blocks[raw.block].pinned = true;
    e.add(op::Convert{.x = e.input(), .y = raw, .may_alias = true});
    return raw;
}

}  // namespace stoker
