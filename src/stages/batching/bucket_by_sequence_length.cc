#include <algorithm>

#include "absl/strings/str_join.h"
#include "runtime/stack.h"
#include "stages/batching/detail/group.h"
#include "stages/batching/detail/padding.h"
#include "stages/mapping/detail/user_function.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kBucketsName[] = "bucket_by_sequence_length";

struct Bucketing {
  UserFunction<std::int64_t> length;
  std::vector<std::int64_t> boundaries;
  BatchSizes batches;  // One size for each bucket.
  BucketOptions options;
  Padding padding;
};

// A failed element has no length, so it comes out alone, at once.
class BucketCursor final : public StatefulCursor {
 public:
  BucketCursor(CursorPtr input, const std::string& name, const Bucketing& how, BlockPool& memory)
      : input_(std::move(input)),
        name_(name),
        how_(how),
        memory_(memory),
        buckets_(how.batches.sizes.size()),
        lengths_(buckets_.size()) {}

  bool next(Item& out) override {
    while (input_->next(out)) {
      const std::size_t index = bucket_of(out);
      if (out.error) return true;
      buckets_[index].push_back(std::exchange(out, {}));
      if (std::ssize(buckets_[index]) >= how_.batches.sizes[index]) return flush(index, out);
    }
    for (std::size_t index = 0; index < buckets_.size() && !how_.batches.drop_remainder; ++index) {
      if (!buckets_[index].empty()) return flush(index, out);
    }
    return false;
  }

 private:
  // Also notes the length.
  std::size_t bucket_of(Item& item) {
    if (item.error) return 0;
    try {
      const std::int64_t length = how_.length(item);
      const auto above = std::ranges::upper_bound(how_.boundaries, length);
      if (above == how_.boundaries.end() && how_.options.pad_to_bucket_boundary) {
        fail(Code::kInvalidArgument, "the length ", length,
             " is not below the last boundary, as pad_to_bucket_boundary needs");
      }
      const std::size_t index = above - how_.boundaries.begin();
      lengths_[index].push_back(length);
      return index;
    } catch (...) {
      item.fail_in(name_);
      return 0;
    }
  }

  bool flush(std::size_t index, Item& out) {
    const auto combine = [&](std::span<Item> rows, BlockPool& memory, Element& batch) {
      if (how_.options.no_padding) return stack(rows, memory, batch);
      std::optional<Padding::Boundary> boundary;
      if (how_.options.pad_to_bucket_boundary && index < how_.boundaries.size())
        boundary = {how_.boundaries[index] - 1, lengths_[index]};
      how_.padding.stack(rows, boundary, memory, batch);
    };
    combine_into(out, buckets_[index], combine, memory_, name_);
    buckets_[index].clear();
    lengths_[index].clear();
    return true;
  }

  void visit(State& state) override {
    for (std::vector<Item>& bucket : buckets_) state(bucket);
    state(*input_);
    if (!state.restoring() || !how_.options.pad_to_bucket_boundary) return;
    for (std::size_t index = 0; index < buckets_.size(); ++index) {
      for (Item& item : buckets_[index]) lengths_[index].push_back(how_.length(item));
    }
  }

  CursorPtr input_;
  const std::string& name_;
  const Bucketing& how_;
  BlockPool& memory_;
  std::vector<std::vector<Item>> buckets_;
  std::vector<std::vector<std::int64_t>> lengths_;  // Of their items, for padding to the boundary.
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::bucket_by_sequence_length(Function<std::int64_t> length,
                                           std::vector<std::int64_t> boundaries,
                                           std::vector<std::int64_t> batch_sizes,
                                           const BucketOptions& options) const {
  Node node = Node::after(*this, kBucketsName, Flow::varying());
  require(batch_sizes.size() == boundaries.size() + 1, kBucketsName,
          absl::StrCat(boundaries.size(), " boundaries need ", boundaries.size() + 1,
                       " batch sizes, but got ", batch_sizes.size()));
  require(std::ranges::adjacent_find(boundaries, std::greater_equal()) == boundaries.end() &&
              (boundaries.empty() || boundaries.front() >= 1),
          kBucketsName, "the boundaries must ascend, from at least 1");
  node.hold_elements();
  Padding padding =
      in_stage(kBucketsName, [&] { return Padding(options.padding, node.traits.spec); });
  absl::StrAppend(&node.identity.text, absl::StrJoin(boundaries, ","), ";",
                  absl::StrJoin(batch_sizes, ","), options.pad_to_bucket_boundary ? "boundary" : "",
                  options.no_padding ? "plain" : "");
  if (!options.no_padding) {
    padding.describe(node);
    node.traits.spec = in_stage(kBucketsName, [&] { return padding.padded_spec(); });
  }
  BatchSizes batches{std::move(batch_sizes), options.padding.drop_remainder};
  describe_batches(node, batches);
  Bucketing how{{std::move(length), node},
                std::move(boundaries),
                std::move(batches),
                options,
                std::move(padding)};
  return std::move(node).finish([how = std::move(how)](const Node& self, const Context& context) {
    return std::make_unique<BucketCursor>(self.input()->open(context), self.name(), how,
                                          *context.resources->memory);
  });
}

}  // namespace headrace
