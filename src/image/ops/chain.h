// Nearly every image operation is a Chain with one step, and merging two joins their steps. So
// fused and unfused pipelines run the same code.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/image.h"
#include "image/ops/canvas.h"
#include "image/ops/companions.h"
#include "image/ops/normalize.h"
#include "image/render/view.h"

namespace headrace::internal {
class Combinator;
}

namespace headrace::image {

class SeekIndex;

struct Decoding {
  // What setting a cache folder would gain, if that is worth saying.
  std::string advice() const;

  std::string name;
  DecodeOptions options;
  std::shared_ptr<SeekIndex> index;  // Null if there is to be none.
  Followers followers{};
};

// A step that crops, resizes or flips.
struct Move {
  std::string name;

  // The size of the result. Either may have kUnknown sides. Throws if the input is unfit.
  std::function<Size(Size)> size;

  std::function<Change(Size, Rng&)> draw;
  bool random = false;
  std::optional<ResizeMethod> resizing{};
  std::optional<std::vector<double>> fill{};  // Set if the step may pad the image.

  // Whether a View cannot resize after it. Resizing rounds, so it does not commute with a flip.
  bool blocks_resizing = resizing.has_value() || fill.has_value();

  Followers followers{};
};

// A step that needs the whole image, as uint8, and keeps its size.
struct Retouch {
  std::string name;
  std::function<void(Canvas&, Rng&)> edit;
  bool random = false;
  bool takes_alpha = false;       // Otherwise the image must be grey or RGB.
  std::optional<int> channels{};  // Of the result, if it sets them.
  bool warps = false;             // Whether it may move pixels, and so takes companions.
  std::vector<double> fill{};     // Of a warp.
  Followers followers{};
};

struct Erasing {
  // Changes the `values` of an `image` in place.
  void apply(const TensorSpec& image, Rng rng, std::byte* values) const;

  std::string name;
  RandomErasingOptions options;
};

// The steps, in the order of the members. A chain takes an image, or a clip whose frames all get
// the same draws.
struct Chain final : FieldOperation {
  std::string name() const override;
  void describe_fields(FieldSpecs& specs) const override;
  void apply_to_fields(Fields& fields) const override;
  bool refuses_batches() const override { return true; }
  bool takes_clips() const override { return !decoding; }
  int random_sequences() const override;
  bool keeps_to_operand() const override;
  std::shared_ptr<const FieldOperation> with(const Companions& companions) const override;
  std::any recipe() const override { return this; }
  std::shared_ptr<const FieldOperation> followed_by(const std::any& recipe) const override;
  std::string advice() const override { return decoding ? decoding->advice() : ""; }

  // Describes the image or the clip that comes out. Throws if the one that goes in is unfit.
  TensorSpec output_spec(const TensorSpec& input) const;

  // The part of an image of that size that `call` will read, if the chain's random sequences start
  // at `first_sequence` there. Throws if the image is unfit.
  Rect part_read(Size image, const OpContext& call, int first_sequence) const;

  std::optional<Decoding> decoding;
  std::vector<Move> moves;
  std::vector<Retouch> retouches;
  std::optional<Normalization> normalization;
  std::optional<Erasing> erasing;
};

Op as_op(Move move);
Op as_op(Retouch retouch);

// `decode`, which has no other step, and then `rest`. It decodes only what `rest` will read.
std::shared_ptr<const FieldOperation> decoding_for(
    const Chain& decode, std::shared_ptr<const internal::Combinator> rest);

}  // namespace headrace::image
