#pragma once

#include "stoker/backend/operands.h"

namespace stoker {

void reference_attend(const Tensor& x, const Attention& attention, const Tensor& y);
void reference_attend_backward(const Tensor& x, const Attention& attention, const Tensor& dy,
                               const Tensor& dx);

}  // namespace stoker
