#pragma once

#include <string_view>

#include "stoker/image/image.h"

// Everything here is clipped to the image.

namespace stoker {

void fill_rectangle(MutableImageView image, const Rect& area, Colour colour);
/// The ellipse that touches the four sides of `area`.
void fill_ellipse(MutableImageView image, const Rect& area, Colour colour);
/// The triangle with its tip at the middle of the top of `area`, and the bottom as its base.
void fill_triangle(MutableImageView image, const Rect& area, Colour colour);
/// The outline lies inside `area`.
void draw_rectangle(MutableImageView image, const Rect& area, Colour colour, int thickness = 1);

/// One line of UTF-8, in the system's fonts. `height` is that of a capital. A character that no font has
/// shows as its number.
void draw_text(MutableImageView image, float left, int baseline, std::string_view text, float height,
               Colour colour);
float text_width(std::string_view text, float height);

/// `thin` is an outline alone, which hides little of a crowd of small objects.
enum class BoxStyle { labelled, thin };

/// An outline with its label on a tab, both sized to suit the image.
void draw_labelled_box(MutableImageView image, const Rect& area, std::string_view label, Colour colour);

/// The pixels of a box given by its centre and size as fractions of the image.
Rect pixel_rect(float x, float y, float w, float h, Size image);

/// A bright colour, far from those of the neighbouring classes.
Colour class_colour(int class_id);

}  // namespace stoker
