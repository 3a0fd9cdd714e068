// Maps of the plane that keep lines straight. A pixel's centre is at half a unit.
#pragma once

#include <array>

#include "core/portable_math.h"

namespace headrace::image {

struct Affine {
  static Affine translation(double x, double y) { return {1, 0, x, 0, 1, y}; }
  static Affine scaling(double factor) { return {factor, 0, 0, 0, factor, 0}; }

  // Each point moves left by `slope` times its y, or up by `slope` times its x.
  static Affine shear_across(double slope) { return {1, -slope, 0, 0, 1, 0}; }
  static Affine shear_down(double slope) { return {1, 0, 0, -slope, 1, 0}; }

  // Clockwise, as y runs down.
  static Affine rotation(double degrees) {
    const double cos = internal::cos_of_degrees(degrees);
    const double sin = internal::sin_of_degrees(degrees);
    return {cos, -sin, 0, sin, cos, 0};
  }

  std::array<double, 2> operator()(double x, double y) const {
    return {xx * x + xy * y + x0, yx * x + yy * y + y0};
  }

  // This map, and then `next`.
  Affine then(const Affine& next) const {
    const auto [x, y] = next(x0, y0);
    return {next.xx * xx + next.xy * yx, next.xx * xy + next.xy * yy, x,
            next.yx * xx + next.yy * yx, next.yx * xy + next.yy * yy, y};
  }

  // The same map with its origin at that point.
  Affine about(double x, double y) const {
    return translation(-x, -y).then(*this).then(translation(x, y));
  }

  Affine inverse() const {
    const double area = xx * yy - xy * yx;
    return translation(-x0, -y0).then({yy / area, -xy / area, 0, -yx / area, xx / area, 0});
  }

  double xx, xy, x0;
  double yx, yy, y0;
};

}  // namespace headrace::image
