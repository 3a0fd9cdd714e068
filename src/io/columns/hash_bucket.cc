#include <farmhash.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/errors.h"
#include "core/numbers.h"
#include "headrace/ops.h"

namespace headrace::ops {
namespace {

using namespace internal;

class HashBucket final : public Operation {
 public:
  explicit HashBucket(std::int64_t count) : count_(count) {}

  std::string name() const override { return absl::StrCat("hash_bucket(", count_, ")"); }
  bool elementwise() const override { return true; }

  TensorSpec output_spec(const TensorSpec& input) const override {
    if (!is_string(input.dtype) && !is_integer(input.dtype))
      fail(Code::kInvalidArgument, "expected strings or integers, but got ", input.to_string());
    return {input.shape, DType::kInt64};
  }

  Tensor apply(const Tensor& input, OpContext& context) const override {
    return context.build<std::int64_t>(input.shape(), [&](std::span<std::int64_t> out) {
      const auto fill = [&]<typename T>(T /*type*/) {
        if constexpr (std::is_same_v<T, std::string_view> ||
                      (std::is_integral_v<T> && !std::is_same_v<T, bool>)) {
          std::ranges::transform(input.values<T>(), out.begin(),
                                 [this](T value) { return bucket_of(value); });
        }
      };
      if (is_string(input.dtype())) return fill(std::string_view());
      visit_number(input.dtype(), fill);
    });
  }

 private:
  std::int64_t bucket_of(std::string_view text) const {
    return static_cast<std::int64_t>(util::Fingerprint64(text.data(), text.size()) % count_);
  }

  std::int64_t bucket_of(std::integral auto number) const {
    std::array<char, 24> digits{};
    return bucket_of(std::string_view(
        digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr));
  }

  std::uint64_t count_;
};

}  // namespace

Op hash_bucket(std::int64_t count) {
  require(count >= 1, "hash_bucket", "there must be at least 1 bucket");
  return Op(std::make_shared<HashBucket>(count));
}

}  // namespace headrace::ops
