// What the operations on clips share.
#pragma once

#include <any>
#include <cstdint>
#include <utility>
#include <variant>

#include "audio/checks.h"
#include "audio/signal/resampler.h"
#include "headrace/operation.h"

namespace headrace::audio {

constexpr char kSamplesField[] = "samples";
constexpr char kRateField[] = "sample_rate";
constexpr int kMostChannels = 1024;
constexpr std::int64_t kLongestClip = std::int64_t{1} << 31;

// The note that decode() leaves on a clip that has no rate beside it.
struct KnownRate {
  std::int64_t hertz;
};

// The note that log_mel() leaves.
struct IsSpectrogram {};

// The recipe of random_crop(), which decode() understands.
struct RandomCrop {
  // The part to keep of a clip of that length.
  Interval draw(std::int64_t length, const OpContext& context) const {
    if (length <= samples) return {0, length};
    const std::int64_t begin = context.rng(0).integer(0, length - samples + 1);
    return {begin, begin + samples};
  }

  std::int64_t samples;
};

// The samples of the clip that is the operand.
template <typename Leaf>
Leaf& samples_of(FieldView<Leaf>& fields) {
  const bool has_rate = !fields.operand_is_tensor() && fields.contains(kSamplesField);
  return has_rate ? fields[kSamplesField] : fields.operand();
}

// For an operation that replaces its whole operand, of which it reads `field` and may drop `other`.
template <typename Leaf>
void check_nothing_is_lost(FieldView<Leaf>& fields, const char* field, const char* other) {
  if (fields.operand_is_tensor()) return;
  const Structure* operand = &fields.whole().structure();
  for (const auto& step : fields.path())
    operand = std::visit([&](const auto& key) { return operand->child(key).structure; }, step);
  if (operand->tensor_count() == (fields.contains(other) ? 2U : 1U)) return;
  refuse(Code::kInvalidArgument, "the other fields of ", operand->to_string(),
         " would be lost; apply this with .on(\"", field, "\")");
}

inline void check_clip(const TensorSpec& spec) {
  if (spec.shape.rank() == 2 && spec.shape[1] > kMostChannels) {
    refuse(Code::kInvalidArgument, "expected [samples, channels], but got ", spec.to_string(),
           "; put this before batch, and put channels last");
  }
  if (spec.dtype == DType::kFloat32 && (spec.shape.rank() == 1 || spec.shape.rank() == 2)) return;
  refuse(Code::kInvalidArgument, "expected float32 [samples] or [samples, channels], but got ",
         spec.to_string(), is_string(spec.dtype) ? "; map audio.decode first" : "");
}

// That of `clip`, with another length.
inline Shape with_length(const Shape& clip, std::int64_t length) {
  return clip.rank() == 1 ? Shape{length} : Shape{length, clip[1]};
}

// Makes a result, in its batch if it takes the place of one tensor.
template <typename Fill>
Tensor build_floats(Fields& fields, const Shape& shape, Fill&& fill) {
  return fields.operand_is_tensor() ? fields.build<float>(shape, std::forward<Fill>(fill))
                                    : Tensor::build<float>(shape, std::forward<Fill>(fill));
}

}  // namespace headrace::audio
