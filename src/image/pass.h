// Decoding and every geometric operation are a Pass with one step, and merging two joins their
// steps. So fused and unfused pipelines run the same code.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/joint_operation.h"
#include "headrace/image.h"
#include "image/normalize.h"
#include "image/view.h"

namespace headrace::image {

class SeekIndex;

struct Decoding {
  std::string name;
  DecodeOptions options;
  std::shared_ptr<SeekIndex> index;  // Null if there is to be none.
  Companions companions{};
};

// A step that moves pixels.
struct Move {
  std::string name;

  // The size of the result. Either may have kUnknown sides. Throws if the input is unfit.
  std::function<Size(Size)> size;

  std::function<Change(Size, Rng&)> draw;
  bool random = false;
  std::optional<ResizeMethod> resizing{};

  // Whether a View cannot resize after it. Resizing rounds, so it does not commute with a flip.
  bool blocks_resizing = resizing.has_value();

  Companions companions{};
};

// Decoding, moves and normalising, in that order. It has at least one of the first two.
struct Pass final : internal::JointOperation {
  std::string name() const override;
  TensorSpec output_spec(const TensorSpec& input) const override;
  Tensor apply(const Tensor& input, OpContext& context) const override;
  bool refuses_batches() const override { return true; }
  int random_sequences() const override;
  std::shared_ptr<const Operation> merge(const Operation& next) const override;
  std::shared_ptr<const Operation> with(const Companions& companions) const override;
  void describe_companions(const TensorSpec& input, const Siblings& siblings) const override;

  std::optional<Decoding> decoding;
  std::vector<Move> moves;
  std::optional<Normalization> normalization;
};

}  // namespace headrace::image
