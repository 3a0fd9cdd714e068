#include "image/ops/normalize.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/str_join.h"
#include "core/numbers.h"
#include "image/ops/tensors.h"
#include "image/render/kernels.h"

namespace headrace::image {
namespace {

using internal::fail;
using internal::require;

// A row is one line of the result for HWC, and one line in each plane for CHW.
class NormalizingSink final : public RowSink {
 public:
  NormalizingSink(const Normalization& settings, const TensorSpec& image, std::byte* out)
      : from_(image.dtype),
        to_(settings.options.dtype),
        height_(image.shape[0]),
        width_(image.shape[1]),
        channels_(channels_of(image.shape)),
        planes_(settings.options.layout == Layout::kCHW ? channels_ : 1),
        line_(width_ * channels_ / planes_),
        out_(out),
        mean_(width_ * channels_),
        scale_(mean_.size()),
        split_(planes_ > 1 ? mean_.size() * size_of(from_) : 0),
        floats_(to_ != DType::kFloat32 ? line_ : 0) {
    for (std::size_t c = 0; c < channels_; ++c) {
      const float mean = settings.mean[c % settings.mean.size()];
      const float scale = 1 / settings.std[c % settings.std.size()];
      for (std::size_t x = 0; x < width_; ++x) {
        const std::size_t i = planes_ > 1 ? c * width_ + x : x * channels_ + c;
        mean_[i] = mean;
        scale_[i] = scale;
      }
    }
  }

  void write(std::int64_t y, const std::uint8_t* row) override {
    if (planes_ > 1) row = split(row);
    for (std::size_t plane = 0; plane < planes_; ++plane) {
      std::byte* out = out_ + (plane * height_ + y) * line_ * size_of(to_);
      float* floats = to_ == DType::kFloat32 ? reinterpret_cast<float*>(out) : floats_.data();
      scale_line(row, plane * line_, floats);
      if (to_ == DType::kFloat16) narrow<Float16>(out);
      if (to_ == DType::kBFloat16) narrow<BFloat16>(out);
    }
  }

 private:
  const std::uint8_t* split(const std::uint8_t* row) {
    const std::size_t size = size_of(from_);
    if (channels_ == 3 && size == 1) {
      split_rgb(row, width_, split_.data());
      return split_.data();
    }
    for (std::size_t c = 0; c < channels_; ++c) {
      for (std::size_t x = 0; x < width_; ++x) {
        std::memcpy(&split_[(c * width_ + x) * size], row + (x * channels_ + c) * size, size);
      }
    }
    return split_.data();
  }

  void scale_line(const std::uint8_t* row, std::size_t first, float* out) const {
    if (from_ == DType::kUInt8)
      return standardize(row + first, &mean_[first], &scale_[first], line_, out);
    std::memcpy(out, row + first * sizeof(float), line_ * sizeof(float));
    for (std::size_t i = 0; i < line_; ++i)
      out[i] = (out[i] - mean_[first + i]) * scale_[first + i];
  }

  template <typename Half>
  void narrow(std::byte* out) const {
    std::ranges::transform(floats_, reinterpret_cast<Half*>(out), internal::convert<Half, float>);
  }

  DType from_;
  DType to_;
  std::size_t height_;
  std::size_t width_;
  std::size_t channels_;
  std::size_t planes_;
  std::size_t line_;  // Values.
  std::byte* out_;
  std::vector<float> mean_;  // One for each value of a row, in the order of the result.
  std::vector<float> scale_;
  std::vector<std::uint8_t> split_;
  std::vector<float> floats_;
};

}  // namespace

TensorSpec Normalization::image_spec(const TensorSpec& image) const {
  check_image(image);
  check_layout(image.shape, Layout::kHWC, "this takes HWC, whatever layout it gives");
  if (image.dtype != DType::kUInt8 && image.dtype != DType::kFloat32) {
    fail(Code::kInvalidArgument, "expected uint8 or float32, but got ", image.to_string(),
         "; cast it to float32 first");
  }
  if (image.dtype == DType::kUInt8 && std::ranges::max(std) < 1) {
    fail(Code::kInvalidArgument,
         "uint8 pixels run from 0 to 255, but std is below 1; multiply mean and std by 255");
  }
  const std::int64_t channels = channels_of(image.shape);
  const std::int64_t given = std::max(std::ssize(mean), std::ssize(std));
  if (given != 1 && channels != kUnknown && given != channels) {
    fail(Code::kInvalidArgument, "there are values for ", given, " channels, but the image is ",
         image.to_string());
  }
  if (options.layout == Layout::kHWC) return {image.shape, options.dtype};
  return {{channels, image.shape[0], image.shape[1]}, options.dtype};
}

std::unique_ptr<RowSink> Normalization::sink(const TensorSpec& image, std::byte* out) const {
  return std::make_unique<NormalizingSink>(*this, image, out);
}

TensorSpec Normalize::output_spec(const TensorSpec& input) const {
  const TensorSpec image = settings_.image_spec(image_of(input));
  return {is_batch(input) ? image.shape.batched(input.shape[0]) : image.shape, image.dtype};
}

Tensor Normalize::apply(const Tensor& input, OpContext& context) const {
  const TensorSpec image = image_of(input.spec());
  const TensorSpec result = output_spec(input.spec());
  const std::int64_t height = image.shape[0];
  const std::int64_t count = is_batch(input.spec()) ? input.shape()[0] : 1;
  const std::size_t pitch = image.shape[1] * pixel_bytes(image);
  const auto* in = static_cast<const std::uint8_t*>(input.raw_data());
  return build_bytes(context, result, [&](std::byte* out) {
    for (std::int64_t i = 0; i < count; ++i) {
      NormalizingSink sink(settings_, image, out + i * image.shape.count() * size_of(result.dtype));
      for (std::int64_t y = 0; y < height; ++y) sink.write(y, in + (i * height + y) * pitch);
    }
  });
}

std::shared_ptr<const FieldOperation> Normalize::for_batches() const {
  return std::make_shared<Normalize>(settings_, true);
}

void Normalize::plan_kernel(const TensorSpec& input, internal::Standardization& kernel) const {
  using enum internal::Standardization::Result;
  const Shape image = image_of(input).shape;
  const auto& [name, mean, std, options] = settings_;
  kernel = {.from_floats = input.dtype == DType::kFloat32,
            .to = options.dtype == DType::kFloat32   ? kFloat32
                  : options.dtype == DType::kFloat16 ? kFloat16
                                                     : kBFloat16,
            .planar = options.layout == Layout::kCHW,
            .pixels = input.shape.count() / channels_of(image),
            .pixels_per_image = image[0] * image[1],
            .channels = channels_of(image)};
  if (std::max(mean.size(), std.size()) > std::size(kernel.mean)) {
    fail(Code::kInvalidArgument, "on a GPU, mean and std may have at most ", std::size(kernel.mean),
         " values");
  }
  for (std::size_t c = 0; c < std::size(kernel.mean); ++c) {
    kernel.mean[c] = mean[c % mean.size()];
    kernel.scale[c] = 1 / std[c % std.size()];
  }
}

bool Normalize::is_batch(const TensorSpec& input) const {
  return input.shape.rank() == 4 || (batched_ && input.shape.rank() == 3);
}

TensorSpec Normalize::image_of(const TensorSpec& input) const {
  if (batched_ && input.shape.rank() < 3) {
    fail(Code::kInvalidArgument, "expected a batch of images, but got ", input.to_string());
  }
  return {is_batch(input) ? input.shape.row() : input.shape, input.dtype};
}

Op normalize(std::vector<float> mean, std::vector<float> std, const NormalizeOptions& options) {
  std::string name =
      absl::StrCat("normalize([", absl::StrJoin(mean, ","), "], [", absl::StrJoin(std, ","), "]");
  if (options.layout == Layout::kCHW) name += ", CHW";
  if (options.dtype != DType::kFloat32) name.append(", ").append(name_of(options.dtype));
  name += ")";
  require(!mean.empty() && !std.empty() &&
              (mean.size() == std.size() || mean.size() == 1 || std.size() == 1),
          name, "mean and std each need one value, or one for each channel");
  require(std::ranges::all_of(std, [](float value) { return value > 0; }), name,
          "std must be above 0");
  require(options.dtype >= DType::kFloat16 && options.dtype <= DType::kFloat32, name,
          "the dtype must be float32, float16 or bfloat16");
  return Op(std::make_shared<Normalize>(
      Normalization{std::move(name), std::move(mean), std::move(std), options}, false));
}

Op normalize(float mean, float std, const NormalizeOptions& options) {
  return normalize(std::vector{mean}, std::vector{std}, options);
}

}  // namespace headrace::image
