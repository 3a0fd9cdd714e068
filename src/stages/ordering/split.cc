#include <cmath>
#include <numeric>

#include "runtime/node.h"
#include "stages/ordering/detail/reopen.h"

namespace headrace {
namespace internal {
namespace {

// The positions from `first` on of a permutation that depends on nothing but its size and seed.
class PartStage final : public OrderStage {
 public:
  PartStage(std::int64_t first, std::int64_t size, std::uint64_t seed)
      : first_(first), size_(size), seed_(stable_hash("split", seed)) {}

  CursorPtr open(const Node& /*node*/, const Context& /*context*/) const override {
    fail(Code::kFailedPrecondition, "split only runs on an input with random access");
  }

  Reindexer reindexer(const Context& /*context*/) const override {
    return [this](std::span<Row> rows) {
      for (Row& row : rows) row.index = permute(first_ + row.index, size_, seed_);
    };
  }

 private:
  std::int64_t first_;
  std::int64_t size_;
  std::uint64_t seed_;
};

// Where each part ends.
std::vector<std::int64_t> ends_of(const std::vector<double>& sizes, std::int64_t count) {
  require(std::ranges::all_of(sizes, [](double size) { return size >= 0; }), "split",
          "no size may be negative");
  const double total = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  const auto whole = static_cast<double>(count);
  const bool counts = total == whole && std::ranges::all_of(sizes, [](double size) {
                        return size == std::floor(size);
                      });
  require(
      !sizes.empty() && (counts || std::abs(total - 1) < 1e-6), "split",
      absl::StrCat("the sizes add up to ", total,
                   ", but must be fractions that add up to 1, or counts that add up to ", count));
  std::vector<std::int64_t> ends;
  double sum = 0;
  for (const double size : sizes) {
    sum += size;
    const double end = std::round(counts ? sum : sum / total * whole);
    ends.push_back(end >= whole ? count : static_cast<std::int64_t>(end));
  }
  return ends;
}

}  // namespace
}  // namespace internal

using namespace internal;

std::vector<Dataset> Dataset::split(const std::vector<double>& sizes, std::uint64_t seed) const {
  Node whole = Node::after(with_index(*this, "split"), "split", Flow::other());
  whole.keep_notes();
  whole.require_random_access("split before that stage");
  require(
      !whole.traits.reshuffled, whole.name(),
      "the shuffle before this changes with each epoch, which would mix the parts; split first, "
      "which draws at random, and shuffle each part");
  require(!whole.traits.substitutes, whole.name(),
          "ignore_errors would put rows of one part in another; split first, and substitute within "
          "each part");
  require(!whole.traits.has_copies, whole.name(),
          "the copies that repeat_each makes would go to different parts; split first");
  whole.identity.depends_on_length = true;
  const std::int64_t count = whole.traits.cardinality;
  std::vector<Dataset> parts;
  std::int64_t first = 0;
  for (const std::int64_t end : ends_of(sizes, count)) {
    Node node = whole;
    absl::StrAppend(&node.identity.text, "(", first, ", ", end, ", ", seed, ")");
    node.traits.cardinality = end - first;
    mark_as_cut(node, Cut::Kind::kPart, first);
    parts.push_back(std::move(node).finish(std::make_shared<PartStage>(first, count, seed)));
    first = end;
  }
  return parts;
}

}  // namespace headrace
