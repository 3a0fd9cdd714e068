#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "core/tensors.h"
#include "io/columns/values.h"
#include "io/records/format.h"
#include "io/tfrecord/example_feature.h"
#include "stages/mapping/detail/operation_call.h"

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

// Room for feature number `index`. The destination's batch is null, or has the result's structure.
Tensor room_for(std::size_t index, const TensorSpec& spec, const Destination& destination,
                BlockPool& memory) {
  std::optional<Tensor> room =
      destination.batch != nullptr ? destination.room(index, spec) : std::nullopt;
  return room ? *std::move(room) : allocate(memory, spec);
}

void read_features(const FeatureSet& set, const Tensor& example, BlockPool& memory,
                   const Destination& destination, std::span<Tensor> out) {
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
    out[i] = room_for(i, spec, destination, memory);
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

// The strings are views of the examples and of the defaults, which the result keeps alive.
void read_batch(const FeatureSet& set, const Tensor& examples, BlockPool& memory,
                const Destination& destination, Element& out) {
  const std::int64_t rows = examples.shape()[0];
  for (std::size_t i = 0; i < set.features().size(); ++i) {
    const WantedFeature& feature = set.features()[i];
    const TensorSpec spec{feature.spec().shape.batched(rows), feature.spec().dtype};
    out.tensors()[i] =
        is_string(spec.dtype)
            ? Tensors::share_strings(spec, std::vector<std::string_view>(spec.shape.count()),
                                     {examples, feature.fallback().value_or(Tensor())})
            : room_for(i, spec, destination, memory);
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

class ParseExample final : public FieldOperation {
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

  bool takes_runs() const override { return !sequences_; }

  void describe_fields(FieldSpecs& specs) const override {
    const TensorSpec& input = specs.operand();
    check(input);
    specs.replace_operand(input.shape.rank() == 0 ? spec_ : features_.spec(input.shape[0]));
  }

  void apply_to_fields(Fields& fields) const override {
    const OperationCall& call = OperationCall::of(fields);
    const Tensor input = std::move(fields.operand());
    Destination destination = call.destination();
    if (!call.is_on_whole_element() ||
        (destination.batch != nullptr && &destination.batch->structure() != &spec_.structure()))
      destination.batch = nullptr;
    if (call.is_on_whole_element())
      return parse(input, call.memory(), destination, call.item().element);
    Element features;
    parse(input, call.memory(), destination, features);
    fields.replace_operand(features);
  }

 private:
  void parse(const Tensor& input, BlockPool& memory, const Destination& destination,
             Element& out) const {
    check(input.spec());
    const std::span<Tensor> tensors = Tensors::reset(out, spec_.structure());
    if (input.shape().rank() == 0) {
      reading_example([&] {
        read_features(features_, input, memory, destination, tensors);
        if (sequences_)
          read_sequences(*sequences_, input, memory, tensors.subspan(features_.features().size()));
      });
    } else {
      read_batch(features_, input, memory, destination, out);
    }
    // A run is on its way to a batch, which copies the strings.
    if (destination.run_size == 0) own_strings(tensors);
  }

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
    if (input.shape.rank() == 1 && !is_complete(spec_)) {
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
