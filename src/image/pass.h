// Every image operation is a Pass with one step, and merging two joins their steps. So fused and
// unfused pipelines run the same code.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/image.h"
#include "image/normalize.h"
#include "image/view.h"

namespace headrace::image {

// A step that moves pixels.
struct Move {
  std::string name;

  // The size of the result. Either may have kUnknown sides. Throws if the input is unfit.
  std::function<Size(Size)> size;

  std::function<void(View&, Rng&)> apply;
  bool random = false;
  bool resizes = false;
  bool flips = false;
};

// Decoding, moves and normalising, in that order, each of them optional.
struct Pass final : Operation {
  std::string name() const override;
  TensorSpec output_spec(const TensorSpec& input) const override;
  Tensor apply(const Tensor& input, OpContext& context) const override;
  bool refuses_batches() const override { return true; }
  int random_sequences() const override;
  std::shared_ptr<const Operation> merge(const Operation& next) const override;

  std::optional<DecodeOptions> decoding;
  std::vector<Move> moves;
  std::optional<Normalization> normalization;
};

}  // namespace headrace::image
