#include "core/arithmetic.h"
#include "stages/ordering/detail/shuffle_seed.h"

namespace headrace {
namespace internal {
namespace {

class RandomCursor final : public StatefulCursor {
 public:
  RandomCursor(std::uint64_t seed, Context context) : seed_(seed), context_(std::move(context)) {}

  bool next(Item& out) override {
    context_.throw_if_stopped();
    out.start(context_.key, position_);
    out.element = Tensor::scalar(static_cast<std::int64_t>(split_mix(seed_, position_++) >> 32));
    return true;
  }

  std::int64_t skip(std::int64_t count) override {
    position_ = saturating_add(position_, count);
    return count;
  }

  bool seeks() const override { return true; }

 private:
  void visit(State& state) override { state(position_); }

  std::uint64_t seed_;
  Context context_;
  std::int64_t position_ = 0;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::random(const RandomOptions& options) {
  Node node = Node::source("random");
  node.limit_access(Access::kStream);
  node.traits.spec = TensorSpec{{}, DType::kInt64};
  node.traits.cardinality = kInfinite;
  const ShuffleSeed seed({options.seed, options.rerandomize_each_iteration}, node);
  node.traits.shuffle_seeds.clear();  // This one is no shuffle.
  return std::move(node).finish([seed](const Node& /*self*/, const Context& context) {
    return std::make_unique<RandomCursor>(seed.of_pass(context.key, *context.resources), context);
  });
}

}  // namespace headrace
