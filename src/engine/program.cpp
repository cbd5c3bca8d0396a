#include "engine/program.h"

#include <algorithm>

#include "stoker/base/error.h"

namespace stoker {

Value Program::new_bytes(size_t bytes) {
    blocks_.push_back({.bytes = bytes});
    return {.block = static_cast<int>(blocks_.size()) - 1, .layout = {.type = DataType::u8}};
}

Value Program::new_tensor(DataType type, int images, Shape shape) {
    const Tensor layout = dense_tensor(nullptr, type, images, shape.height, shape.width, shape.channels);
    if (layout.pixels() > INT_MAX) {
        fail("{} images of {}x{} are past the limit of 2^31 pixels in one pass. Raise subdivisions.", images,
             shape.width, shape.height);
    }
    Value value = new_bytes(layout.bytes());
    value.layout = layout;
    return value;
}

void Program::use(const Value& value) {
    if (!value) return;
    MemoryBlock& block = blocks_[value.block];
    const int step = static_cast<int>(steps_.size());
    block.first_step = std::min(block.first_step, step);
    block.last_step = std::max(block.last_step, step);
}

Tensor Program::locate(const Value& value, const Bindings& bindings) const {
    Tensor tensor = value.layout;
    if (value)
        tensor.data =
            bindings.arena + blocks_[value.block].offset + value.first_channel * size_of(tensor.type);
    return tensor;
}

void Program::run(const Bindings& bindings, StepProfile* profile) const {
    for (const Step& step : steps_) {
        step.run(*this, bindings);
        if (profile != nullptr) profile->add(step.part, step.cost);
    }
}

}  // namespace stoker
