#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "stages/mapping/detail/user_function.h"

namespace headrace {
namespace internal {
namespace {

// As in tf.data, the estimate starts as if each class had been seen this often.
constexpr double kPriorCount = 10;

struct Resampling {
  UserFunction<std::int64_t> class_of;
  std::vector<double> target;
  std::vector<double> initial;  // Empty if it is to be estimated.
  int random_stage;
  std::uint64_t seed;
};

// The class that is scarcest beside its target is always kept, and the others in proportion.
class ResampleCursor final : public StatefulCursor {
 public:
  ResampleCursor(const Node& node, const Resampling& how, const Context& context)
      : input_(node.input()->open(context)),
        name_(node.name()),
        how_(how),
        counts_(how.initial.empty() ? std::vector(how.target.size(), kPriorCount) : how.initial) {}

  bool next(Item& out) override {
    while (input_->next(out)) {
      try {
        if (out.error || keeps(out)) return true;
      } catch (...) {
        out.fail_in(name_);
        return true;
      }
    }
    return false;
  }

 private:
  bool keeps(Item& item) {
    const std::int64_t label = how_.class_of(item);
    if (label < 0 || label >= std::ssize(counts_))
      fail(Code::kInvalidArgument, "the class ", label, " is not from 0 to ", counts_.size() - 1);
    if (how_.initial.empty()) ++counts_[label];
    double most = 0;
    for (std::size_t i = 0; i < counts_.size(); ++i) most = std::max(most, ratio(i));
    const std::uint64_t bits = split_mix(item.key.rng(how_.random_stage).bits(), how_.seed);
    if (std::ldexp(static_cast<double>(bits >> 11), -53) * most >= ratio(label)) return false;
    item.element = Element::tuple({Tensor::scalar(label), std::move(item.element)});
    return true;
  }

  double ratio(std::size_t label) const {
    return how_.target[label] == 0 ? 0 : how_.target[label] / counts_[label];
  }

  void visit(State& state) override {
    for (double& count : counts_) state(count);
    state(*input_);
  }

  CursorPtr input_;
  const std::string& name_;
  const Resampling& how_;
  std::vector<double> counts_;
};

void add_distribution(Node& node, const std::vector<double>& shares, const char* name) {
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  require(std::isfinite(total) && total > 0 && std::ranges::min(shares) >= 0, node.name(),
          absl::StrCat(name, " must be finite, not negative, and not all 0"));
  for (const double share : shares)
    absl::StrAppend(&node.identity.text, " ", std::bit_cast<std::uint64_t>(share));
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::rejection_resample(Function<std::int64_t> class_of,
                                    std::vector<double> target_dist,
                                    const ResampleOptions& options) const {
  Node node = Node::after(*this, "rejection_resample", Flow::varying());
  absl::StrAppend(&node.identity.text, options.seed.value_or(0));
  add_distribution(node, target_dist, "target_dist");
  if (const std::vector<double>& initial = options.initial_dist; !initial.empty()) {
    require(initial.size() == target_dist.size(), node.name(),
            "initial_dist and target_dist must have as many classes");
    add_distribution(node, initial, "initial_dist");
    for (std::size_t i = 0; i < initial.size(); ++i) {
      require(initial[i] > 0 || target_dist[i] == 0, node.name(),
              absl::StrCat("class ", i, " is wanted, but initial_dist says that there is none"));
    }
  }
  node.traits.batched = false;
  if (std::optional<Spec>& spec = node.traits.spec)
    spec = Spec::tuple({TensorSpec{{}, DType::kInt64}, *spec});
  Resampling how{{std::move(class_of), node},
                 std::move(target_dist),
                 options.initial_dist,
                 node.traits.random_stages++,
                 options.seed.value_or(0)};
  return std::move(node).finish([how = std::move(how)](const Node& self, const Context& context) {
    return std::make_unique<ResampleCursor>(self, how, context);
  });
}

}  // namespace headrace
