#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "core/tensors.h"
#include "io/example_feature.h"
#include "io/format.h"
#include "io/values.h"
#include "stages/expansion.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kParserName[] = "parse_example";

// The wanted features of one part of an example.
class FeatureSet {
 public:
  using Entries = absl::InlinedVector<std::optional<std::string_view>, 16>;

  FeatureSet(const io::Features& features, ExamplePart part) : part_(part) {
    for (const auto& [name, description] : features) features_.emplace_back(name, description);
  }

  const std::vector<WantedFeature>& features() const { return features_; }

  // What `example` has for each.
  Entries find_in(std::string_view example) const {
    Entries entries(features_.size());
    each_entry(example, part_, [&](std::string_view name, std::string_view value) {
      const auto found =
          std::ranges::lower_bound(features_, name, std::less(), &WantedFeature::name);
      if (found != features_.end() && found->name() == name)
        entries[found - features_.begin()] = value;
    });
    return entries;
  }

  // A dict, with one more dimension in front if there are `rows`.
  Spec spec(std::optional<std::int64_t> rows = {}) const {
    std::vector<std::pair<std::string, Spec>> fields;
    for (const WantedFeature& feature : features_) {
      const auto& [shape, dtype] = feature.spec();
      fields.emplace_back(feature.name(), TensorSpec{rows ? shape.batched(*rows) : shape, dtype});
    }
    return Spec::dict(std::move(fields));
  }

  std::string identity() const {
    WireWriter defaults;
    for (const WantedFeature& feature : features_)
      defaults.setting(feature.fallback() ? Element(*feature.fallback()) : Element());
    return identity_of(spec()) + defaults.bytes();
  }

 private:
  ExamplePart part_;
  std::vector<WantedFeature> features_;
};

// `batch` is null, or has the structure of the result.
void read_features(const FeatureSet& set, const Tensor& example, BlockPool& memory,
                   const Element* batch, std::int64_t row, std::span<Tensor> out) {
  const FeatureSet::Entries entries = set.find_in(example.item<std::string_view>());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const WantedFeature& feature = set.features()[i];
    const FeatureValues values(entries[i]);
    const TensorSpec spec{feature.shape_of(values), feature.spec().dtype};
    if (is_string(spec.dtype) && spec.shape.rank() == 0) {
      std::string_view text;
      feature.write(values, reinterpret_cast<std::byte*>(&text));
      // A photo is not copied, but a name must not keep its whole record alive.
      const bool is_bulk = values.dtype() && 2 * text.size() >= example.nbytes();
      out[i] =
          Tensors::as(spec.dtype, is_bulk ? Tensors::bytes(text, example) : Tensor::scalar(text));
      continue;
    }
    const bool in_place = batch != nullptr && !is_string(spec.dtype) && spec.shape.rank() > 0 &&
                          is_row_of(spec, batch->tensors()[i].spec());
    out[i] = in_place ? batch->tensors()[i].row(row) : allocate(memory, spec);
    feature.write(values, Tensors::writable(out[i]));
  }
}

// Requires that every size is known.
void read_row(const FeatureSet& set, std::string_view example, const Element& batch,
              std::int64_t row) {
  reading_example([&] {
    const FeatureSet::Entries entries = set.find_in(example);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const WantedFeature& feature = set.features()[i];
      const FeatureValues values(entries[i]);
      const std::size_t size = array_bytes({feature.shape_of(values), feature.spec().dtype});
      feature.write(values, Tensors::writable(batch.tensors()[i]) + row * size);
    }
  });
}

void read_batch(const FeatureSet& set, const Tensor& examples, BlockPool& memory, Element& out) {
  const std::int64_t rows = examples.shape()[0];
  for (std::size_t i = 0; i < set.features().size(); ++i) {
    const auto& [shape, dtype] = set.features()[i].spec();
    out.tensors()[i] = allocate(memory, {shape.batched(rows), dtype});
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    try {
      read_row(set, examples.data<std::string_view>()[row], out, row);
    } catch (const Error& error) {
      fail(error.code(), error.cause(), "; that is row ", row,
           " of a batch, so parse before batch to learn its file");
    }
  }
}

Tensor read_steps(const WantedFeature& feature, std::optional<std::string_view> list,
                  BlockPool& memory) {
  if (!list && !feature.fallback()) feature.fail_missing();
  std::vector<FeatureValues> steps;
  each_field(list.value_or(""), 1, [&](std::string_view step) { steps.emplace_back(step); });
  TensorSpec step = feature.spec();
  if (!step.shape.known()) step.shape = step.shape.row().batched(0);
  for (const FeatureValues& values : steps) {
    const Shape shape = feature.shape_of(values);
    if (shape.count() > step.shape.count()) step.shape = shape;
  }
  const TensorSpec spec{step.shape.batched(std::ssize(steps)), step.dtype};
  if (array_bytes(spec) > SizeLimit::kForBinary) {
    fail(Code::kResourceExhausted, "with padding, feature ", quoted_name(feature.name()),
         " would be ", spec.to_string(), ", which is over the limit of 1 GiB");
  }
  const Tensor result = allocate(memory, spec);
  std::byte* out = Tensors::writable(result);
  std::fill_n(out, array_bytes(spec), std::byte{});
  for (const FeatureValues& values : steps)
    feature.write(values, std::exchange(out, out + array_bytes(step)));
  return result;
}

class ParseExample final : public Expansion {
 public:
  ParseExample(const io::Features& features, const io::Features* sequences)
      : features_(features, ExamplePart::kFeatures) {
    spec_ = features_.spec();
    if (sequences != nullptr) {
      sequences_.emplace(*sequences, ExamplePart::kFeatureLists);
      spec_ = Spec::tuple({spec_, sequences_->spec(kUnknown)});
    }
    if (spec_.tensors().empty()) fail(Code::kInvalidArgument, "name at least one feature");
  }

  std::string name() const override { return kParserName; }
  std::string identity() const override {
    return features_.identity() + (sequences_ ? sequences_->identity() : "");
  }

  Spec expanded_spec(const TensorSpec& input) const override {
    check(input);
    return input.shape.rank() == 0 ? spec_ : features_.spec(input.shape[0]);
  }

  void expand(const Tensor& input, BlockPool& memory, const Transform::Destination& destination,
              Element& out) const override {
    check(input.spec());
    const std::span<Tensor> tensors = Tensors::reset(out, spec_.structure());
    if (input.shape().rank() == 0) {
      const Element* batch = destination.batch;
      if (batch != nullptr && &batch->structure() != &spec_.structure()) batch = nullptr;
      reading_example([&] {
        read_features(features_, input, memory, batch, destination.row, tensors);
        if (sequences_)
          read_sequences(*sequences_, input, memory, tensors.subspan(features_.features().size()));
      });
    } else {
      read_batch(features_, input, memory, out);
    }
    own_strings(tensors);
  }

  void expand_run(const Tensor& run, const Transform::Destination& destination) const override {
    std::int64_t row = destination.row;
    for (const std::string_view example : run.values<std::string_view>())
      read_row(features_, example, *destination.batch, row++);
  }

 private:
  static void read_sequences(const FeatureSet& set, const Tensor& example, BlockPool& memory,
                             std::span<Tensor> out) {
    const FeatureSet::Entries lists = set.find_in(example.item<std::string_view>());
    for (std::size_t i = 0; i < lists.size(); ++i)
      out[i] = read_steps(set.features()[i], lists[i], memory);
  }

  void check(const TensorSpec& input) const {
    if (!is_string(input.dtype) || input.shape.rank() > 1) {
      fail(Code::kInvalidArgument, "expected one byte string or a batch of them, but got ",
           input.to_string());
    }
    if (input.shape.rank() == 1 &&
        !std::ranges::all_of(spec_.tensors(), &Shape::known, &TensorSpec::shape)) {
      fail(Code::kInvalidArgument,
           "features of unknown length cannot share a batch yet, so parse first, and then use "
           "padded_batch");
    }
  }

  FeatureSet features_;
  std::optional<FeatureSet> sequences_;
  Spec spec_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Op io::parse_example(const Features& features) {
  return in_stage(kParserName,
                  [&] { return Op(std::make_shared<ParseExample>(features, nullptr)); });
}

Op io::parse_example(const Features& context, const Features& sequences) {
  return in_stage(kParserName,
                  [&] { return Op(std::make_shared<ParseExample>(context, &sequences)); });
}

}  // namespace headrace
