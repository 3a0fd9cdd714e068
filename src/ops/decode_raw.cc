#include <algorithm>

#include "core/numbers.h"
#include "headrace/ops.h"

namespace headrace::ops {
namespace {

using namespace internal;

class DecodeRaw final : public Operation {
 public:
  explicit DecodeRaw(DType dtype) : dtype_(dtype) {}

  std::string name() const override { return "decode_raw(" + std::string(name_of(dtype_)) + ")"; }
  bool refuses_batches() const override { return true; }

  TensorSpec output_spec(const TensorSpec& input) const override {
    if (!TensorSpec{{}, DType::kBytes}.accepts(input)) {
      fail(Code::kInvalidArgument, "expected one byte string, but got ", input.to_string());
    }
    return {{kUnknown}, dtype_};
  }

  Tensor apply(const Tensor& input, OpContext& context) const override {
    const auto bytes = input.item<std::string_view>();
    if (bytes.size() % size_of(dtype_) != 0) {
      fail(Code::kInvalidArgument, bytes.size(), " bytes are not a whole number of values");
    }
    const auto count = static_cast<std::int64_t>(bytes.size() / size_of(dtype_));
    return visit_number(dtype_, [&]<typename T>(T /*type*/) {
      return context.build<T>({count}, [&](std::span<T> out) {
        std::ranges::copy(bytes, reinterpret_cast<char*>(out.data()));
      });
    });
  }

 private:
  DType dtype_;
};

}  // namespace

Op decode_raw(DType dtype) {
  require(!is_string(dtype) && dtype != DType::kBool, "decode_raw",
          "the dtype must be of integers or floats");
  return Op(std::make_shared<DecodeRaw>(dtype));
}

}  // namespace headrace::ops
