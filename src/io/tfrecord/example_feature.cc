#include "io/tfrecord/example_feature.h"

#include <algorithm>

#include "core/encoding/utf8.h"
#include "core/tensors.h"
#include "io/columns/values.h"

namespace headrace::internal {

WantedFeature::WantedFeature(std::string name, const io::Features::mapped_type& description)
    : name_(std::move(name)) {
  const auto* fixed = std::get_if<io::FixedLenFeature>(&description);
  spec_ = fixed != nullptr ? TensorSpec{fixed->shape, fixed->dtype}
                           : TensorSpec{{kUnknown}, std::get<io::VarLenFeature>(description).dtype};
  if (spec_.dtype != DType::kFloat32 && spec_.dtype != DType::kInt64 && !is_string(spec_.dtype)) {
    fail(Code::kInvalidArgument, "feature ", quoted_name(name_), " cannot be ",
         name_of(spec_.dtype),
         ", as examples hold only float32, int64 and strings; cast it afterwards");
  }
  open_ = spec_.shape.rank() > 0 && spec_.shape[0] == kUnknown;
  const Shape unit = open_ ? spec_.shape.row() : spec_.shape;
  if (!unit.known() || (open_ && unit.count() == 0)) {
    fail(Code::kInvalidArgument, "the sizes of feature ", quoted_name(name_),
         " cannot be worked out from ", spec_.shape.to_string(), "; only the first may be unknown");
  }
  unit_ = unit.count();
  if (fixed == nullptr) fallback_ = Tensors::allocate({{0}, spec_.dtype});
  if (fixed != nullptr && fixed->default_value) set_default(*fixed->default_value);
}

void WantedFeature::set_default(const Tensor& value) {
  const std::string what = "the default of feature " + quoted_name(name_);
  const Tensor given = fitted(value, spec_.dtype, what);
  const std::int64_t count = given.shape().count();
  if (open_ ? count % unit_ == 0 : count == unit_) {
    fallback_ = given.reshape(std::span(spec_.shape.begin(), spec_.shape.end()));
  } else if (open_ || given.shape().rank() > 0) {
    fail(Code::kInvalidArgument, what, " is ", given.shape().to_string(), ", not ",
         spec_.shape.to_string());
  } else if (is_string(spec_.dtype)) {
    fallback_ = Tensors::copy_strings(spec_, std::vector(unit_, given.item<std::string_view>()));
  } else {
    fallback_ = Tensors::allocate(spec_);
    const std::size_t size = size_of(spec_.dtype);
    for (std::int64_t i = 0; i < unit_; ++i)
      std::memcpy(Tensors::writable(*fallback_) + i * size, given.raw_data(), size);
  }
}

Shape WantedFeature::shape_of(const FeatureValues& values) const {
  const std::optional<DType> dtype = values.dtype();
  if (!dtype) {
    if (!fallback_ && open_ && values.present()) return spec_.shape.row().batched(0);
    if (!fallback_) fail_missing();
    return fallback_->shape();
  }
  if (!interchangeable(*dtype, spec_.dtype)) {
    fail(Code::kInvalidArgument, "feature ", quoted_name(name_), " is ", name_of(*dtype), ", not ",
         name_of(spec_.dtype));
  }
  if (open_ ? values.count() % unit_ != 0 : values.count() != unit_) {
    fail(Code::kInvalidArgument, "feature ", quoted_name(name_), " has ", values.count(),
         values.count() == 1 ? " value" : " values", ", which cannot have the shape ",
         spec_.shape.to_string());
  }
  return open_ ? spec_.shape.row().batched(values.count() / unit_) : spec_.shape;
}

void WantedFeature::write(const FeatureValues& values, std::byte* out) const {
  if (!values.dtype() && fallback_) {
    std::copy_n(Tensors::writable(*fallback_), array_bytes(fallback_->spec()), out);
    return;
  }
  values.copy_to(out);
  if (spec_.dtype == DType::kText)
    std::for_each_n(reinterpret_cast<const std::string_view*>(out), values.count(), check_utf8);
}

void WantedFeature::fail_missing() const {
  fail(Code::kInvalidArgument, "the example has no feature ", quoted_name(name_),
       "; if it may be missing, give it a default_value");
}

}  // namespace headrace::internal
