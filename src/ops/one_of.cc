// one_of, and maybe, which is one_of an operation and nothing.

#include "absl/strings/str_format.h"
#include "core/errors.h"
#include "core/fields.h"
#include "core/weights.h"
#include "headrace/ops.h"
#include "ops/combinator.h"

namespace headrace::ops {
namespace {

using namespace internal;

class OneOf final : public Combinator {
 public:
  // If there is one more weight than there are parts, that is the weight of doing nothing.
  OneOf(std::string kind, std::vector<Op> parts, std::string arguments, Weights weights)
      : Combinator(kind, std::move(parts), 1, arguments),
        kind_(std::move(kind)),
        arguments_(std::move(arguments)),
        weights_(std::move(weights)) {}

  void describe_fields(FieldSpecs& specs) const override {
    const Spec input = specs.whole();
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      Spec result = input;
      FieldSpecs view(result, specs.path());
      if (i < part_count()) describe_part(i, view);
      if (i == 0) specs.whole() = result;
      widen(specs.whole(), result, "branch");
    }
  }

  // The input's spec may have been unknown when the pipeline was built. Branches must agree all the
  // same, or the draw would decide the dtype.
  void apply_to_fields(Fields& fields) const override {
    Spec input = outline_of(fields.whole());
    FieldSpecs specs(input, fields.path());
    describe_fields(specs);
    const std::size_t chosen = choose(fields, 0);
    if (chosen < part_count()) apply_part(chosen, fields, true);
  }

  void find_readers(const OpContext& call, int first_sequence,
                    std::vector<Reader>& readers) const override {
    const std::size_t chosen = choose(call, first_sequence);
    if (chosen == part_count()) return readers.push_back({nullptr, 0});
    find_readers_in_part(chosen, call, first_sequence, readers);
  }

 private:
  // The dtypes and ranks alone. A branch that is not chosen may well be unfit for these sizes.
  static Spec outline_of(const Element& element) {
    std::vector<TensorSpec> specs;
    for (const Tensor& tensor : element.tensors())
      specs.push_back(
          {Shape(std::vector<std::int64_t>(tensor.shape().rank(), kUnknown)), tensor.dtype()});
    return {element.structure(), std::move(specs)};
  }

  std::size_t choose(const OpContext& call, int sequence) const {
    return weights_.choose(call.rng(sequence).bits());
  }

  std::shared_ptr<const FieldOperation> remade(std::vector<Op> parts) const override {
    return std::make_shared<OneOf>(kind_, std::move(parts), arguments_, weights_);
  }

  std::string kind_;
  std::string arguments_;
  Weights weights_;
};

}  // namespace

Op one_of(std::vector<Op> ops, std::vector<double> weights) {
  require(!ops.empty(), "one_of", "there must be at least 1 operation");
  std::string arguments;
  for (const double weight : weights)
    absl::StrAppendFormat(&arguments, "%s%.9g", arguments.empty() ? ", weights=" : ":", weight);
  if (weights.empty()) weights.assign(ops.size(), 1);
  require(weights.size() == ops.size(), "one_of",
          absl::StrCat("there are ", ops.size(), " operations, but ", weights.size(), " weights"));
  return Op(
      std::make_shared<OneOf>("one_of", std::move(ops), arguments, Weights(weights, "one_of")));
}

Op maybe(Op op, double p) {
  require(p >= 0 && p <= 1, "maybe", "the probability must be from 0 to 1");
  return Op(std::make_shared<OneOf>("maybe", std::vector{std::move(op)},
                                    absl::StrFormat(", %.9g", p), Weights({p, 1 - p}, "maybe")));
}

}  // namespace headrace::ops
