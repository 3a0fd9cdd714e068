// Random rectangles, with bounds on their share of an image's area and on width over height.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "image/render/view.h"

namespace headrace::image {

using Bounds = std::array<double, 2>;

// For an operation's name.
std::string describe_bounds(Bounds scale, Bounds ratio);

// Throws for the operation `name` if they make no sense.
void check_bounds(const std::string& name, Bounds scale, Bounds ratio);

// The first of ten tries that fits.
std::optional<Rect> random_part(Size image, Bounds scale, Bounds ratio, Rng& rng);

}  // namespace headrace::image
