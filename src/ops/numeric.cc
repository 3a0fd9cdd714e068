#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/numbers.h"
#include "core/tensors.h"
#include "headrace/ops.h"

namespace headrace::ops {
namespace {

using namespace internal;

void require_numbers(const TensorSpec& input) {
  visit_number(input.dtype, [](auto /*type*/) {});
}

// A tensor of `function(value)` for each value of `input`.
template <typename To>
Tensor map_values(const Tensor& input, OpContext& context, auto function) {
  return context.build<To>(input.shape(), [&](std::span<To> out) {
    visit_number(input.dtype(), [&]<typename From>(From /*type*/) {
      std::ranges::transform(input.values<From>(), out.begin(), function);
    });
  });
}

class Cast final : public Operation {
 public:
  explicit Cast(DType dtype) : dtype_(dtype) {}

  std::string name() const override { return "cast(" + std::string(name_of(dtype_)) + ")"; }
  bool elementwise() const override { return true; }

  TensorSpec output_spec(const TensorSpec& input) const override {
    require_numbers(input);
    return {input.shape, dtype_};
  }

  Tensor apply(const Tensor& input, OpContext& context) const override {
    if (input.dtype() == dtype_) return input;
    return visit_number(dtype_, [&]<typename To>(To /*type*/) {
      return map_values<To>(input, context, [](auto value) { return convert<To>(value); });
    });
  }

 private:
  DType dtype_;
};

class Rescale final : public Operation {
 public:
  Rescale(float scale, float offset) : scale_(scale), offset_(offset) {}

  std::string name() const override {
    return absl::StrFormat("rescale(%.9g, %.9g)", scale_, offset_);
  }
  bool elementwise() const override { return true; }

  TensorSpec output_spec(const TensorSpec& input) const override {
    require_numbers(input);
    return {input.shape, DType::kFloat32};
  }

  Tensor apply(const Tensor& input, OpContext& context) const override {
    return map_values<float>(input, context, [scale = scale_, offset = offset_](auto value) {
      return convert<float>(value) * scale + offset;
    });
  }

 private:
  float scale_;
  float offset_;
};

class OneHot final : public Operation {
 public:
  OneHot(std::int64_t depth, double smoothing) : depth_(depth), smoothing_(smoothing) {}

  std::string name() const override {
    return absl::StrCat("one_hot(", depth_,
                        smoothing_ != 0 ? absl::StrFormat(", smoothing=%.9g", smoothing_) : "",
                        ")");
  }

  TensorSpec output_spec(const TensorSpec& input) const override {
    if (!is_integer(input.dtype)) {
      fail(Code::kInvalidArgument, "expected integers, but got ", input.to_string());
    }
    std::array<std::int64_t, Shape::kMaxRank + 1> sizes{};
    *std::ranges::copy(input.shape, sizes.begin()).out = depth_;
    return {Shape(std::span(sizes).first(input.shape.rank() + 1)), DType::kFloat32};
  }

  Tensor apply(const Tensor& input, OpContext& context) const override {
    return context.build<float>(output_spec(input.spec()).shape, [&](std::span<float> out) {
      const double share = smoothing_ / static_cast<double>(depth_);
      std::ranges::fill(out, static_cast<float>(share));
      visit_number(input.dtype(), [&]<typename From>(From /*type*/) {
        for (const From value : input.values<From>()) {
          const auto index = convert<std::int64_t>(value);
          if (index < 0 || index >= depth_) {
            fail(Code::kInvalidArgument, "the value ", index, " is not from 0 to ", depth_ - 1);
          }
          out[index] = static_cast<float>(1 - smoothing_ + share);
          out = out.subspan(depth_);
        }
      });
    });
  }

 private:
  std::int64_t depth_;
  double smoothing_;
};

class Reshape final : public Operation {
 public:
  explicit Reshape(std::vector<std::int64_t> sizes) : sizes_(std::move(sizes)) {}

  std::string name() const override { return "reshape([" + absl::StrJoin(sizes_, ",") + "])"; }

  TensorSpec output_spec(const TensorSpec& input) const override {
    return {reshaped(input.shape, sizes_), input.dtype};
  }

  Tensor apply(const Tensor& input, OpContext& /*context*/) const override {
    return input.reshape(sizes_);
  }

 private:
  std::vector<std::int64_t> sizes_;
};

}  // namespace

Op cast(DType dtype) {
  require(!is_string(dtype), "cast", "numbers cannot be cast to byte strings");
  return Op(std::make_shared<Cast>(dtype));
}

Op rescale(double scale, double offset) {
  return Op(std::make_shared<Rescale>(static_cast<float>(scale), static_cast<float>(offset)));
}

Op one_hot(std::int64_t depth, const OneHotOptions& options) {
  require(depth >= 1, "one_hot", "the depth must be at least 1");
  require(options.smoothing >= 0 && options.smoothing <= 1, "one_hot",
          "the smoothing must be from 0 to 1");
  return Op(std::make_shared<OneHot>(depth, options.smoothing));
}

Op reshape(std::vector<std::int64_t> shape) {
  in_stage("reshape", [&] { reshaped({kUnknown}, shape); });
  return Op(std::make_shared<Reshape>(std::move(shape)));
}

}  // namespace headrace::ops
