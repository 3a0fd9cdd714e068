// Decoding and every geometric operation are a Chain with one step, and merging two joins their
// steps. So fused and unfused pipelines run the same code.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/image.h"
#include "image/ops/normalize.h"
#include "image/render/view.h"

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
struct Chain final : FieldOperation {
  std::string name() const override;
  void describe_fields(FieldSpecs& specs) const override;
  void apply_to_fields(Fields& fields) const override;
  bool refuses_batches() const override { return true; }
  int random_sequences() const override;
  bool keeps_to_operand() const override;
  std::shared_ptr<const FieldOperation> with(const Companions& companions) const override;
  std::any recipe() const override { return this; }
  std::shared_ptr<const FieldOperation> followed_by(const std::any& recipe) const override;

  // Describes the image that comes out. Throws if the one that goes in is unfit.
  TensorSpec output_spec(const TensorSpec& input) const;

  std::optional<Decoding> decoding;
  std::vector<Move> moves;
  std::optional<Normalization> normalization;
};

}  // namespace headrace::image
