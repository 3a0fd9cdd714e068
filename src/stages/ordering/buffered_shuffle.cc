// Step t gives out the buffer's slot draw(t). The next input takes its place, or, when there is
// none, the buffer's last element does. The two classes below do that to elements and to indices.
#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "stages/ordering/detail/shuffle_seed.h"

namespace headrace {
namespace internal {
namespace {

std::size_t draw(std::uint64_t seed, std::int64_t step, std::size_t slots) {
  return scale_to(split_mix(seed, step), slots);
}

class ShuffleCursor final : public StatefulCursor {
 public:
  ShuffleCursor(CursorPtr input, std::int64_t capacity, std::uint64_t seed, Meter* meter)
      : input_(std::move(input)), capacity_(capacity), seed_(seed), held_bytes_(meter) {}

  bool next(Item& out) override {
    refill();
    if (buffer_.empty()) return false;
    Item& chosen = buffer_[draw(seed_, step_++, buffer_.size())];
    held_bytes_.add(-bytes_of(chosen));
    std::swap(out, chosen);
    chosen.clear();
    return true;
  }

 private:
  // Refilling comes before a draw, not after it, so that no element waits for a later one.
  void refill() {
    if (step_ == 0) {
      for (Item item; std::ssize(buffer_) < capacity_ && input_->next(item);) {
        held_bytes_.add(bytes_of(item));
        buffer_.push_back(std::exchange(item, {}));
      }
    } else if (!buffer_.empty()) {
      Item& vacant = buffer_[draw(seed_, step_ - 1, buffer_.size())];
      if (input_->next(vacant)) return held_bytes_.add(bytes_of(vacant));
      std::swap(vacant, buffer_.back());
      buffer_.pop_back();
    }
  }

  static std::int64_t bytes_of(const Item& item) { return nbytes(item.element); }

  void visit(State& state) override {
    state(step_, buffer_);
    if (state.restoring()) {
      for (const Item& item : buffer_) held_bytes_.add(bytes_of(item));
    }
    state(*input_);
  }

  CursorPtr input_;
  std::int64_t capacity_;
  std::uint64_t seed_;
  std::int64_t step_ = 0;
  std::vector<Item> buffer_;
  HeldBytes held_bytes_;
};

// The buffer can be worked out from the step alone, so a checkpoint need not hold it.
class IndexBuffer {
 public:
  IndexBuffer(std::int64_t capacity, std::int64_t size)
      : capacity_(std::min(capacity, size)), refills_(size - capacity_) {}

  // Starts a pass.
  void reseed(std::uint64_t seed) {
    seed_ = seed;
    step_ = kInt64Max;
  }

  // The input position that comes out at `step`.
  std::int64_t at(std::int64_t step) {
    // Rebuilding takes about capacity * ln(capacity) draws.
    if (step < step_ || (step - step_) / 16 > capacity_) rebuild(std::min(step, refills_));
    while (step_ < step) advance();
    return advance();
  }

 private:
  std::int64_t advance() {
    std::int64_t& slot = slots_[draw(seed_, step_, slots_.size())];
    const std::int64_t chosen =
        std::exchange(slot, step_ < refills_ ? capacity_ + step_ : slots_.back());
    if (step_++ >= refills_) slots_.pop_back();
    return chosen;
  }

  // Each slot holds the refill of the last step that drew it, or else its first content.
  void rebuild(std::int64_t step) {
    slots_.resize(capacity_);
    std::iota(slots_.begin(), slots_.end(), std::int64_t{0});
    std::int64_t unknown = capacity_;
    for (std::int64_t earlier = step - 1; earlier >= 0 && unknown > 0; --earlier) {
      std::int64_t& slot = slots_[draw(seed_, earlier, slots_.size())];
      if (slot >= capacity_) continue;
      slot = capacity_ + earlier;
      --unknown;
    }
    step_ = step;
  }

  std::int64_t capacity_;
  std::int64_t refills_;
  std::uint64_t seed_ = 0;
  std::int64_t step_ = 0;
  std::vector<std::int64_t> slots_;
};

class BufferedShuffleStage final : public ShuffleStage {
 public:
  BufferedShuffleStage(ShuffleSeed seed, std::int64_t capacity, std::int64_t size)
      : seed_(seed), capacity_(capacity), size_(size == kInfinite ? kInt64Max : size) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return std::make_unique<ShuffleCursor>(node.input()->open(context), capacity_,
                                           seed_.of_pass(context.key, *context.resources),
                                           context.meter);
  }

  Reindexer reindexer(const Context& context) const override {
    return [this, resources = context.resources, buffer = IndexBuffer(capacity_, size_),
            pass = std::optional<Key>()](std::span<Row> rows) mutable {
      for (Row& row : rows) {
        if (row.context != pass)
          buffer.reseed(seed_.of_pass(pass.emplace(row.context), *resources));
        row.index = buffer.at(row.index);
      }
    };
  }

  const ShuffleSeed& seed() const override { return seed_; }

  std::shared_ptr<const ShuffleStage> with(const ShuffleSeed& seed) const override {
    const auto copy = std::make_shared<BufferedShuffleStage>(*this);
    copy->seed_ = seed;
    return copy;
  }

 private:
  ShuffleSeed seed_;
  std::int64_t capacity_;
  std::int64_t size_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::shuffle(std::int64_t buffer_size, const ShuffleOptions& options) const {
  Node node = Node::after(*this, absl::StrCat("shuffle(", buffer_size, ")"), Flow::other());
  node.keep_notes();
  require(buffer_size >= 1, node.name(), "the buffer size must be at least 1");
  const ShuffleSeed seed(options, node);
  node.hold_elements();
  // It asks for its input's positions out of order, and answers quickly only in order.
  node.limit_access(node.traits.access == Access::kRandom ? Access::kForward : Access::kStream);
  const std::int64_t size = node.traits.cardinality;
  return std::move(node).finish(std::make_shared<BufferedShuffleStage>(seed, buffer_size, size));
}

}  // namespace headrace
