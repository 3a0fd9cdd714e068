#include <algorithm>

#include "core/tensors.h"
#include "runtime/node.h"
#include "runtime/stack.h"
#include "stages/batching/detail/best_fit.h"
#include "stages/batching/detail/packed_row.h"

namespace headrace {
namespace internal {
namespace {

bool splits_freely(const PackOptions& options) {
  return options.split && options.strategy == PackStrategy::kInOrder;
}

Overflow overflow_of(const PackOptions& options) {
  return options.overflow.value_or(splits_freely(options) ? Overflow::kSplit : Overflow::kError);
}

bool has_no_rows(const Tensor& field) { return field.shape().rank() > 0 && field.shape()[0] == 0; }

// Holds the sequences that the next rows are made from, oldest first. Each row starts with the
// oldest. A failed sequence comes out alone, at once.
class PackCursor final : public StatefulCursor {
 public:
  PackCursor(const Node& node, std::int64_t length, const PackOptions& options,
             const Context& context)
      : input_(node.input()->open(context)),
        name_(node.name()),
        length_(length),
        options_(options),
        least_held_(options.strategy == PackStrategy::kBestFit ? options.buffer_size : 0),
        meter_(context.meter),
        memory_(*context.resources->memory),
        only_tokens_(
            Tensors::structure(Structure::Kind::kDict, {{options.field, &Structure::tensor()}})) {}

  bool next(Item& out) override {
    while ((tokens_ < length_ || std::ssize(held_) < least_held_) && input_->next(out)) {
      if (admit(out)) hold(std::exchange(out, {}));
      if (out.error) return true;
    }
    if (tokens_ < (options_.drop_remainder ? length_ : 1)) return false;
    out.clear();
    out.key = batch_key(held_.front().key.child(given_));
    in_stage(name_, [&] { make_row(out.element); });
    return true;
  }

 private:
  // With its end token.
  std::int64_t size_of(const Item& sequence) const {
    const std::int64_t size = sequence.element.tensors()[0].shape()[0] + (options_.eos ? 1 : 0);
    return overflow_of(options_) == Overflow::kTruncate ? std::min(size, length_) : size;
  }

  // Makes `item` a dict that fits the row, or else an error. Returns whether to hold it.
  bool admit(Item& item) {
    if (item.error) return false;
    try {
      Element& sequence = item.element;
      if (sequence.structure().kind() == Structure::Kind::kTensor)
        Tensors::reset(sequence, *only_tokens_);
      if (!sequence.tensors().empty() && std::ranges::all_of(sequence.tensors(), has_no_rows)) {
        if (!options_.eos) return false;
        mend_empty_fields(sequence);
      }
      if (held_.empty()) layout_.emplace(spec_of(sequence), length_, options_);
      layout().check(sequence);
      return size_of(item) > length_ ? keeps_long(item) : size_of(item) > 0;
    } catch (...) {
      item.fail_in(name_);
      return false;
    }
  }

  // An empty list from Python comes as float64, whatever the other sequences have.
  void mend_empty_fields(Element& sequence) const {
    if (!held_.empty() && &held_[0].element.structure() == &sequence.structure()) {
      std::ranges::transform(held_[0].element.tensors(), sequence.tensors().begin(),
                             [](const Tensor& field) { return Tensors::rows(field, 0, 0); });
    } else if (sequence[options_.field].dtype() == DType::kFloat64) {
      for (Tensor& field : sequence.tensors()) {
        if (field.spec() == TensorSpec{{0}, DType::kFloat64}) field = std::vector<std::int64_t>();
      }
    }
  }

  bool keeps_long(const Item& sequence) const {
    const Overflow overflow = overflow_of(options_);
    if (overflow == Overflow::kError) {
      fail(Code::kInvalidArgument, "a sequence of ", size_of(sequence),
           " tokens is longer than a row; shorten it, or have overflow split, truncate or drop it");
    }
    if (overflow == Overflow::kDrop && meter_ != nullptr) ++meter_->errors;
    return overflow != Overflow::kDrop;
  }

  void hold(Item sequence) {
    sizes_.push_back(size_of(sequence));
    tokens_ += sizes_.back();
    held_.push_back(std::move(sequence));
  }

  const RowLayout& layout() const { return layout_.value(); }  // NOLINT(*-optional-access)

  // The indices of the sequences that the next row has, or has a part of.
  std::vector<std::size_t> choose() const {
    std::vector<std::size_t> chosen = {0};
    std::int64_t room = length_ - (sizes_.front() - given_);
    if (options_.strategy == PackStrategy::kBestFit && room > 0) {
      for (const std::size_t index : best_fit(std::span(sizes_).subspan(1), room))
        chosen.push_back(index + 1);
      return chosen;
    }
    for (std::size_t index = 1; index < sizes_.size() && room > 0; room -= sizes_[index++]) {
      if (sizes_[index] > room && !splits_freely(options_)) break;
      chosen.push_back(index);
    }
    return chosen;
  }

  void make_row(Element& row) {
    std::vector<std::size_t> chosen = choose();
    std::vector<Stretch> stretches;
    std::int64_t room = length_;
    for (const std::size_t index : chosen) {
      const std::int64_t first = index == 0 ? given_ : 0;
      stretches.push_back({&held_[index].element, first, std::min(sizes_[index] - first, room)});
      room -= stretches.back().count;
    }
    layout().write(stretches, memory_, row);

    tokens_ -= length_ - room;
    given_ = stretches.back().first + stretches.back().count;
    if (given_ < sizes_[chosen.back()]) {
      chosen.pop_back();  // It is left as the oldest.
    } else {
      given_ = 0;
    }
    remove(held_, chosen);
    remove(sizes_, chosen);
  }

  template <typename T>
  static void remove(std::vector<T>& values, const std::vector<std::size_t>& ascending) {
    std::size_t kept = 0;
    for (std::size_t index = 0; index < values.size(); ++index) {
      const std::size_t removed = index - kept;
      if (removed < ascending.size() && ascending[removed] == index) continue;
      std::swap(values[kept++], values[index]);
    }
    values.resize(kept);
  }

  void visit(State& state) override {
    state(given_, held_, *input_);
    if (!state.restoring()) return;
    for (Item& sequence : std::exchange(held_, {})) {
      State::expect(admit(sequence));
      hold(std::move(sequence));
    }
    State::expect(held_.empty() ? given_ == 0 : given_ < sizes_.front());
    tokens_ -= given_;
  }

  CursorPtr input_;
  const std::string& name_;
  std::int64_t length_;
  const PackOptions& options_;
  std::int64_t least_held_;
  Meter* meter_;
  BlockPool& memory_;
  StructureRef only_tokens_;
  std::vector<Item> held_;
  std::int64_t given_ = 0;  // The tokens of the first that earlier rows had.

  // These follow from the above.
  std::vector<std::int64_t> sizes_;
  std::int64_t tokens_ = 0;  // That are still to be given.
  std::optional<RowLayout> layout_;
};

// Stored checkpoints have the first part alone, so the others are left out at their defaults.
std::string packing_identity(const PackOptions& options) {
  WireWriter out;
  out.bytes() = absl::StrCat(options.eos ? absl::StrCat(*options.eos) : "",
                             splits_freely(options) ? " split " : " whole ", options.pad_value,
                             options.drop_remainder ? "drop" : "");
  if (options.strategy == PackStrategy::kBestFit)
    out.string(absl::StrCat("best fit of ", options.buffer_size));
  if (options.overflow) out.string(absl::StrCat("overflow ", static_cast<int>(*options.overflow)));
  if (options.field != PackOptions().field) out.string("field " + options.field);
  if (options.cu_seqlens) out.string("cu_seqlens");
  for (const auto& [path, value] : options.padding_values) {
    out.string(path);
    out.setting(value);
  }
  return std::move(out.bytes());
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::pack(std::int64_t length, const PackOptions& options) const {
  Node node = Node::after(*this, absl::StrCat("pack(", length, ")"), Flow::varying());
  require(length >= 1 && length <= INT32_MAX, node.name(), "the length must be from 1 to 2^31 - 1");
  require(options.buffer_size >= 1, node.name(), "the buffer size must be at least 1");
  node.identity.text += packing_identity(options);
  node.hold_elements();
  node.traits.batched = false;
  node.traits.batch_size = 0;
  if (std::optional<Spec>& spec = node.traits.spec)
    in_stage(node.name(), [&] { spec = RowLayout(*spec, length, options).row_spec(); });
  return std::move(node).finish([length, options](const Node& self, const Context& context) {
    return std::make_unique<PackCursor>(self, length, options, context);
  });
}

}  // namespace headrace
