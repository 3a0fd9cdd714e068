// mixup and cutmix. Each row of a batch is mixed with the one before it, and the first with the
// last.
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/fields.h"
#include "core/random.h"
#include "image/ops/tensors.h"
#include "image/render/colour.h"

namespace headrace::image {
namespace {

using internal::convert;
using internal::fail;

// Calls `mix(own, other, out)` for each row.
template <typename T>
void for_each_row(const Tensor& batch, std::span<T> out, const auto& mix) {
  const std::int64_t rows = batch.shape()[0];
  const std::size_t size = batch.shape().row().count();
  const std::span<const T> in = batch.values<T>();
  for (std::int64_t i = 0; i < rows; ++i)
    mix(in.subspan(i * size, size), in.data() + (i + rows - 1) % rows * size,
        out.data() + i * size);
}

// `share` is the weight of a row's own values.
template <typename T>
void blend_rows(const Tensor& batch, double share, std::span<T> result) {
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  for_each_row(batch, result,
               [share = static_cast<Real>(share)](std::span<const T> own, const T* other, T* out) {
                 if constexpr (std::is_same_v<T, std::uint8_t>) {
                   blend(own, other, share, out);
                 } else {
                   for (std::size_t i = 0; i < own.size(); ++i)
                     out[i] = convert<T>(convert<Real>(own[i]) * share +
                                         convert<Real>(other[i]) * (1 - share));
                 }
               });
}

// A rectangle of the image's shape and `share` of its area, around any pixel, and cut to fit.
Rect random_patch(Size image, double share, Rng& rng) {
  const auto half = [&](std::int64_t side) {
    return static_cast<std::int64_t>(static_cast<double>(side) * std::sqrt(share) / 2);
  };
  const std::int64_t y = rng.integer(0, image.height);
  const std::int64_t x = rng.integer(0, image.width);
  return Rect::of(image).overlap({y - half(image.height), x - half(image.width),
                                  2 * half(image.height), 2 * half(image.width)});
}

class Mixing final : public FieldOperation {
 public:
  // With a layout it is cutmix.
  Mixing(double alpha, std::optional<Layout> layout) : alpha_(alpha), layout_(layout) {
    internal::require(alpha > 0 && std::isfinite(alpha), name(), "alpha must be above 0");
  }

  std::string name() const override {
    return absl::StrFormat("%s(%.9g%s)%s", layout_ ? "cutmix" : "mixup", alpha_,
                           layout_ == Layout::kCHW ? ", CHW" : "", internal::describe(companions_));
  }

  std::shared_ptr<const FieldOperation> with(const Companions& companions) const override {
    internal::require(companions.boxes.names().empty() && companions.masks.names().empty() &&
                          companions.keypoints.names().empty(),
                      name(), "this mixes labels, but not boxes, masks or keypoints");
    auto joined = std::make_shared<Mixing>(*this);
    joined->companions_ = companions;
    return joined;
  }

  void describe_fields(FieldSpecs& specs) const override {
    check_images(specs.operand());
    for (const std::string& name : companions_.labels.names())
      check_labels(name, internal::companion(specs, name), specs.operand());
  }

  void apply_to_fields(Fields& fields) const override {
    Tensor& input = fields.operand();
    check_images(input.spec());
    Rng rng = fields.rng(0);
    double share = internal::beta(alpha_, rng);
    Tensor images = internal::visit_number(input.dtype(), [&]<typename T>(T /*type*/) {
      return fields.build<T>(input.shape(), [&](std::span<T> out) {
        if (!layout_) return blend_rows(input, share, out);
        share = paste_rows(input, 1 - share, rng, out);
      });
    });
    for (const std::string& name : companions_.labels.names()) {
      Tensor& labels = internal::companion(fields, name);
      check_labels(name, labels.spec(), input.spec());
      labels = internal::visit_number(labels.dtype(), [&]<typename T>(T /*type*/) {
        return Tensor::build<T>(labels.shape(),
                                [&](std::span<T> out) { blend_rows(labels, share, out); });
      });
    }
    input = std::move(images);
  }

  bool mixes_rows() const override { return true; }
  int random_sequences() const override { return 1; }

 private:
  void check_images(const TensorSpec& input) const {
    if (companions_.labels.names().empty())
      fail(Code::kInvalidArgument, R"(name the labels too, as in .on("image", labels="label"))");
    if (input.dtype != DType::kUInt8 && !internal::is_float(input.dtype))
      fail(Code::kInvalidArgument, "expected uint8 or floats, but got ", input.to_string());
    if (input.shape.rank() != 3 && input.shape.rank() != 4)
      fail(Code::kInvalidArgument, "expected a batch of images, but got ", input.to_string());
    check_image({input.shape.row(), input.dtype});
    if (layout_) check_layout(input.shape.row(), *layout_, kGiveTheLayout);
  }

  static void check_labels(const std::string& name, const TensorSpec& labels,
                           const TensorSpec& images) {
    const std::int64_t rows = images.shape[0];
    if (labels.shape.rank() == 0 ||
        (labels.shape[0] != rows && labels.shape[0] != kUnknown && rows != kUnknown)) {
      fail(Code::kInvalidArgument, "the images are ", images.to_string(), ", but \"", name,
           "\" is ", labels.to_string(), "; put this after batch");
    }
    if (!internal::is_float(labels.dtype)) {
      fail(Code::kInvalidArgument, "only floats can be mixed, but \"", name, "\" is ",
           labels.to_string(), "; for classes, use one_hot first");
    }
  }

  // Returns the share of each image that is still its own.
  template <typename T>
  double paste_rows(const Tensor& batch, double share, Rng& rng, std::span<T> result) const {
    const Planes planes(batch.shape().row(), *layout_);
    const Rect patch = random_patch(planes.size, share, rng);
    for_each_row(batch, result, [&](std::span<const T> own, const T* other, T* out) {
      std::ranges::copy(own, out);
      planes.for_each_run(patch, [&](std::int64_t first, std::int64_t length) {
        std::copy_n(other + first, length, out + first);
      });
    });
    return 1 - static_cast<double>(patch.height * patch.width) /
                   static_cast<double>(planes.size.height * planes.size.width);
  }

  double alpha_;
  std::optional<Layout> layout_;
  Companions companions_;
};

}  // namespace

Op mixup(const MixupOptions& options) {
  return Op(std::make_shared<Mixing>(options.alpha, std::nullopt));
}

Op cutmix(const CutmixOptions& options) {
  return Op(std::make_shared<Mixing>(options.alpha, options.layout));
}

}  // namespace headrace::image
