#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "core/errors.h"
#include "core/numbers.h"
#include "core/random.h"
#include "core/tensors.h"
#include "headrace/ops.h"

namespace headrace::ops {
namespace {

using namespace internal;

// An integer of any dtype: its bits, and whether it is negative.
using IntegerKey = std::pair<std::uint64_t, bool>;

std::string shown(std::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(std::string(text.substr(0, 80))), "\"");
}

std::string shown(const IntegerKey& key) {
  return key.second ? absl::StrCat(static_cast<std::int64_t>(key.first)) : absl::StrCat(key.first);
}

// Calls `visit` with the key of each value.
template <typename Key>
void for_each_key(const Tensor& values, const auto& visit) {
  if constexpr (std::is_same_v<Key, std::string_view>) {
    std::ranges::for_each(values.values<std::string_view>(), visit);
  } else {
    visit_number(values.dtype(), [&]<typename T>(T /*type*/) {
      for (const T value : values.values<T>())
        visit(IntegerKey(convert<std::uint64_t>(value), convert<double>(value) < 0));
    });
  }
}

template <typename Key>
class VocabularyLookup final : public Operation {
 public:
  VocabularyLookup(Tensor vocabulary, std::optional<std::int64_t> fallback)
      : vocabulary_(std::move(vocabulary)), fallback_(fallback) {
    own_strings({&vocabulary_, 1});
    for_each_key<Key>(vocabulary_, [&](const Key& key) {
      if (!places_.try_emplace(key, std::ssize(places_)).second)
        fail(Code::kInvalidArgument, "the vocabulary has ", shown(key), " twice");
      if constexpr (std::is_same_v<Key, IntegerKey>) {
        hash_ = split_mix(hash_, key.first);
      } else {
        hash_ = stable_hash(key, hash_);
      }
    });
  }

  std::string name() const override { return absl::StrCat("lookup(", places_.size(), ")"); }
  bool elementwise() const override { return true; }

  std::string identity() const override {
    return absl::StrCat(hash_, " ", fallback_ ? absl::StrCat(*fallback_) : "");
  }

  TensorSpec output_spec(const TensorSpec& input) const override {
    const bool of_strings = is_string(vocabulary_.dtype());
    if (of_strings ? !is_string(input.dtype) : !is_integer(input.dtype)) {
      fail(Code::kInvalidArgument, "the vocabulary is of ", of_strings ? "strings" : "integers",
           ", but got ", input.to_string());
    }
    return {input.shape, DType::kInt64};
  }

  Tensor apply(const Tensor& input, OpContext& context) const override {
    return context.build<std::int64_t>(input.shape(), [&](std::span<std::int64_t> out) {
      auto next = out.begin();
      for_each_key<Key>(input, [&](const Key& key) { *next++ = place_of(key); });
    });
  }

 private:
  std::int64_t place_of(const Key& key) const {
    if (const auto found = places_.find(key); found != places_.end()) return found->second;
    if (fallback_) return *fallback_;
    fail(Code::kInvalidArgument, shown(key),
         " is not in the vocabulary; add it, or give a default");
  }

  Tensor vocabulary_;  // The keys of strings point into it.
  std::optional<std::int64_t> fallback_;
  absl::flat_hash_map<Key, std::int64_t> places_;
  std::uint64_t hash_ = 0;
};

}  // namespace

Op lookup(const Tensor& vocabulary, std::optional<std::int64_t> fallback) {
  const DType dtype = vocabulary.dtype();
  require(vocabulary.shape().rank() == 1 && vocabulary.shape()[0] > 0 &&
              (is_string(dtype) || is_integer(dtype)),
          "lookup",
          "the vocabulary must be a list of strings or of integers, and not empty, but is " +
              vocabulary.spec().to_string());
  return in_stage("lookup", [&] {
    check_on_host(vocabulary);
    if (is_string(dtype))
      return Op(std::make_shared<VocabularyLookup<std::string_view>>(vocabulary, fallback));
    return Op(std::make_shared<VocabularyLookup<IntegerKey>>(vocabulary, fallback));
  });
}

}  // namespace headrace::ops
