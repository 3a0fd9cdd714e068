#include "image/ops/tensors.h"

#include <cstring>

#include "absl/strings/str_format.h"

namespace headrace::image {

std::vector<std::uint8_t> pixel_of(const std::vector<double>& levels, DType dtype,
                                   std::int64_t channels, const char* argument) {
  using internal::fail;
  if (levels.size() > 1 && std::ssize(levels) != channels) {
    fail(Code::kInvalidArgument, argument, " has ", levels.size(), " values, but the image has ",
         channels, " channels");
  }
  std::vector<std::uint8_t> pixel(channels * size_of(dtype));
  if (levels.empty()) return pixel;
  internal::visit_number(dtype, [&]<typename T>(T /*type*/) {
    for (std::int64_t c = 0; c < channels; ++c) {
      const double level = levels[c % levels.size()];
      const T value = internal::convert<T>(level);
      if (!internal::is_float(dtype) && internal::convert<double>(value) != level)
        fail(Code::kInvalidArgument, argument, " is ", level, ", which ", name_of(dtype),
             " cannot hold");
      std::memcpy(&pixel[c * sizeof(T)], &value, sizeof(T));
    }
  });
  return pixel;
}

std::string describe_fills(const std::vector<double>& fill, double mask_fill) {
  std::string text;
  for (const double level : fill)
    absl::StrAppendFormat(&text, "%s%.9g", text.empty() ? ", fill=" : ":", level);
  if (mask_fill != 0) absl::StrAppendFormat(&text, ", mask_fill=%.9g", mask_fill);
  return text;
}

}  // namespace headrace::image
