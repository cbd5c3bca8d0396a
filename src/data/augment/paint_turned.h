#pragma once

#include <array>

#include "data/augment/affine.h"
#include "stoker/image/transform.h"
#include "stoker/math/resample.h"

namespace stoker {

/// The map in fixed point: for the source's x, and for its y.
std::array<TurnedAxis, 2> turned_axes(const Affine& to_source);

/// Paints the pixels of `target` whose centres `to_source` takes into `source`, bilinearly and with their
/// colours shifted, and leaves the others alone. `spare` is working space of the target's width.
void paint_turned(ImageView source, const Affine& to_source, const ColourShift& colour,
                  MutableImageView spare, MutableImageView target);

}  // namespace stoker
