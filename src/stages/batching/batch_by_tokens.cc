#include <algorithm>

#include "core/arithmetic.h"
#include "core/tensors.h"
#include "stages/batching/detail/group.h"
#include "stages/batching/detail/length.h"
#include "stages/batching/detail/padding.h"
#include "stages/ordering/detail/shuffle_seed.h"

namespace headrace {
namespace internal {
namespace {

struct TokenBatching {
  // Throws if the element is too long for any batch.
  std::int64_t length_of(const Element& element) const {
    const std::int64_t length = field ? length_in(element, *field) : longest_in(element);
    if (length <= max_tokens) return std::max<std::int64_t>(length, 1);
    fail(Code::kInvalidArgument, "an element of ", length,
         " tokens is longer than a batch; shorten it, or filter it out");
  }

  std::int64_t longest_in(const Element& element) const {
    std::int64_t longest = kUnknown;
    for (std::size_t i = 0; const Tensor& tensor : element.tensors()) {
      const bool counts = varies.empty() || varies.at(i++);
      if (counts && tensor.shape().rank() > 0) longest = std::max(longest, tensor.shape()[0]);
    }
    if (longest != kUnknown) return longest;
    fail(Code::kInvalidArgument, element.to_string(),
         " has no length; if it is text, tokenise it first");
  }

  std::int64_t max_tokens;
  std::int64_t buffer_size;
  std::optional<std::string> field;
  std::vector<bool>
      varies;  // Whether each field's first size is open. Empty if none is known to be.
  Padding padding;
};

// A failed element has no length, so it comes out alone, at once.
class TokenBatchCursor final : public StatefulCursor {
 public:
  TokenBatchCursor(const Node& node, const TokenBatching& how, std::uint64_t seed,
                   const Context& context)
      : input_(node.input()->open(context)),
        name_(node.name()),
        how_(how),
        seed_(seed),
        memory_(*context.resources->memory),
        held_bytes_(context.meter) {}

  bool next(Item& out) override {
    while (batches_.empty() && std::ssize(buffer_) < how_.buffer_size && input_->next(out)) {
      try {
        if (!out.error) how_.length_of(out.element);
      } catch (const Error&) {
        out.fail_in(name_);
      }
      if (out.error) return true;
      held_bytes_.add(bytes_of({&out, 1}));
      buffer_.push_back(std::exchange(out, {}));
    }
    if (batches_.empty()) divide_buffer();
    if (batches_.empty()) return false;
    held_bytes_.add(-bytes_of(batches_.back()));
    const auto pad = [&](std::span<Item> rows, BlockPool& memory, Element& batch) {
      how_.padding.stack(rows, std::nullopt, memory, batch);
    };
    combine_into(out, batches_.back(), pad, memory_, name_);
    batches_.pop_back();
    return true;
  }

 private:
  static std::int64_t bytes_of(std::span<const Item> items) {
    std::size_t bytes = 0;
    for (const Item& item : items) bytes += nbytes(item.element);
    return static_cast<std::int64_t>(bytes);
  }

  void divide_buffer() {
    std::vector<std::pair<std::int64_t, std::size_t>> order;  // Lengths, and places in the buffer.
    for (const Item& item : buffer_) order.emplace_back(how_.length_of(item.element), order.size());
    std::ranges::sort(order);
    std::vector<std::vector<Item>> sorted;
    for (const auto& [length, place] : order) {
      if (sorted.empty() || std::ssize(sorted.back()) >= how_.max_tokens / length)
        sorted.emplace_back();
      sorted.back().push_back(std::move(buffer_[place]));
    }
    buffer_.clear();
    const std::uint64_t seed = split_mix(seed_, buffers_++);
    for (std::int64_t i = 0; i < std::ssize(sorted); ++i)
      batches_.push_back(std::move(sorted[permute(i, std::ssize(sorted), seed)]));
  }

  void visit(State& state) override {
    std::int64_t count = std::ssize(batches_);
    state(buffers_, count, buffer_, *input_);
    for (std::int64_t i = 0; i < count; ++i) {
      std::vector<Item>& batch = state.restoring() ? batches_.emplace_back() : batches_[i];
      state(batch);
      State::expect(!batch.empty());
      if (state.restoring()) held_bytes_.add(bytes_of(batch));
    }
    if (state.restoring()) held_bytes_.add(bytes_of(buffer_));
  }

  CursorPtr input_;
  const std::string& name_;
  const TokenBatching& how_;
  std::uint64_t seed_;
  BlockPool& memory_;
  HeldBytes held_bytes_;
  std::vector<Item> buffer_;
  std::vector<std::vector<Item>> batches_;  // From the last buffer. They leave from the back.
  std::int64_t buffers_ = 0;                // That have been divided.
};

std::vector<bool> fields_that_vary(const std::optional<Spec>& spec) {
  std::vector<bool> varies;
  if (!spec) return varies;
  for (const TensorSpec& field : spec->tensors())
    varies.push_back(field.shape.rank() > 0 && field.shape[0] == kUnknown);
  if (std::ranges::count(varies, true) == 0) varies.clear();
  return varies;
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::batch_by_tokens(std::int64_t max_tokens, const TokenBatchOptions& options) const {
  Node node =
      Node::after(*this, absl::StrCat("batch_by_tokens(", max_tokens, ")"), Flow::varying());
  require(max_tokens >= 1 && options.buffer_size >= 1, node.name(),
          "max_tokens and buffer_size must be at least 1");
  node.hold_elements();
  absl::StrAppend(&node.identity.text, options.buffer_size, " ", options.field.value_or(""), " ");
  const ShuffleSeed seed({options.seed}, node);
  const std::optional<Spec> spec = node.traits.spec;
  TokenBatching how = in_stage(node.name(), [&] {
    if (spec && options.field) counted_field(*spec, *options.field);
    const PaddedBatchOptions padding{
        .padding_values = options.padding_values, .lengths = options.lengths, .side = options.side};
    return TokenBatching{max_tokens, options.buffer_size, options.field, fields_that_vary(spec),
                         Padding(padding, spec, /*masks_labels=*/true)};
  });
  how.padding.describe(node);
  node.traits.spec = in_stage(node.name(), [&] { return how.padding.padded_spec(); });
  describe_batches(node, {{1, kInt64Max}, /*drop_remainder=*/false});
  return std::move(node).finish(
      [how = std::move(how), seed](const Node& self, const Context& context) {
        return std::make_unique<TokenBatchCursor>(
            self, how, seed.of_pass(context.key, *context.resources), context);
      });
}

}  // namespace headrace
