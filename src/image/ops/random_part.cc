#include "image/ops/random_part.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "core/errors.h"

namespace headrace::image {

std::string describe_bounds(Bounds scale, Bounds ratio) {
  return absl::StrFormat("scale=%.9g:%.9g, ratio=%.9g:%.9g", scale[0], scale[1], ratio[0],
                         ratio[1]);
}

void check_bounds(const std::string& name, Bounds scale, Bounds ratio) {
  internal::require(0 < scale[0] && scale[0] <= scale[1] && scale[1] <= 1, name,
                    "scale must be two ascending shares, above 0 and at most 1");
  internal::require(0 < ratio[0] && ratio[0] <= ratio[1] && std::isfinite(ratio[1]), name,
                    "ratio must be two ascending numbers above 0");
}

std::optional<Rect> random_part(Size image, Bounds scale, Bounds ratio, Rng& rng) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area =
        static_cast<double>(image.height * image.width) * rng.uniform(scale[0], scale[1]);
    const double shape = rng.log_uniform(ratio[0], ratio[1]);
    const std::int64_t rows = std::llround(std::sqrt(area / shape));
    const std::int64_t columns = std::llround(std::sqrt(area * shape));
    if (rows < 1 || rows > image.height || columns < 1 || columns > image.width) continue;
    return Rect{rng.integer(0, image.height - rows + 1), rng.integer(0, image.width - columns + 1),
                rows, columns};
  }
  return {};
}

}  // namespace headrace::image
