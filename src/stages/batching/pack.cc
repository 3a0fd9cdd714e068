#include <cstring>
#include <numeric>

#include "core/numbers.h"
#include "core/tensors.h"
#include "runtime/node.h"
#include "runtime/stack.h"
#include "stages/batching/detail/padding.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kTokens[] = "tokens";
constexpr char kLabels[] = "labels";
constexpr char kAttentionMask[] = "attention_mask";
constexpr std::int64_t kIgnoredLabel = -100;  // What PyTorch's cross-entropy leaves out.
constexpr char kSegments[] = "segment_ids";
constexpr char kPositions[] = "positions";

// The row that sequences of `spec` are packed into. Throws if they cannot be.
Spec row_spec(const Spec& spec, std::int64_t length) {
  const Structure& structure = spec.structure();
  if (structure.kind() == Structure::Kind::kTensor)
    return row_spec(Spec::dict({{kTokens, spec}}), length);
  if (std::ranges::count(structure.children(), kTokens, &Structure::Child::name) == 0) {
    fail(Code::kInvalidArgument, "there is no field \"tokens\" in ", structure.to_string(),
         "; give the tokens that name with a map");
  }
  const TensorSpec& tokens = spec[kTokens].tensor();
  if (!is_integer(tokens.dtype) || tokens.shape.rank() != 1) {
    fail(Code::kInvalidArgument, "the tokens must be a vector of integers, but are ",
         tokens.to_string());
  }
  Spec row = spec;
  for (std::size_t i = 0; i < row.tensors().size(); ++i) {
    TensorSpec& field = row.tensors()[i];
    if (field.shape.rank() == 0 || is_string(field.dtype)) {
      fail(Code::kInvalidArgument, field_name(structure, i), " is ", field.to_string(),
           ", but every field must have numbers for each token; drop it with a map");
    }
    field.shape = field.shape.row().batched(length);
  }
  for (const char* name : {kSegments, kPositions}) {
    if (std::ranges::count(structure.children(), name, &Structure::Child::name) > 0) {
      fail(Code::kInvalidArgument, "there is already a field \"", name, "\"");
    }
    row = row.with(name, TensorSpec{{length}, DType::kInt32});
  }
  return row;
}

// What a field has in the padding, and at the end of each sequence, in place of 0.
struct Marks {
  const char* field;
  Tensor padding;
  Tensor end;
};

// For the tokens, for labels that are tokens too, and for a mask that must let the end token be
// seen. Throws unless the values fit.
std::vector<Marks> marks_for(const Spec& row, const PackOptions& options) {
  const auto value = [&](const char* field, std::int64_t number, const char* what) {
    return scalar_as(row[field].dtype(), Tensor::scalar(number), what);
  };
  const auto has_integers = [&](const char* field) {
    return std::ranges::any_of(row.structure().children(), [&](const Structure::Child& child) {
      return child.name == field && child.structure == &Structure::tensor() &&
             is_integer(row[field].dtype());
    });
  };
  const std::int64_t eos = options.eos.value_or(0);
  std::vector<Marks> all = {
      {kTokens, value(kTokens, options.pad_value, "pad_value"), value(kTokens, eos, "eos")}};
  if (has_integers(kLabels)) {
    all.push_back({kLabels,
                   value(kLabels, kIgnoredLabel, "\"labels\" must be signed, since its padding"),
                   value(kLabels, eos, "eos")});
  }
  if (has_integers(kAttentionMask))
    all.push_back({kAttentionMask, value(kAttentionMask, 0, ""), value(kAttentionMask, 1, "")});
  return all;
}

// Holds the sequences that the next row starts with. A failed one comes out alone, at once.
class PackCursor final : public StatefulCursor {
 public:
  PackCursor(const Node& node, std::int64_t length, const PackOptions& options,
             const Context& context)
      : input_(node.input()->open(context)),
        name_(node.name()),
        length_(length),
        options_(options),
        memory_(*context.resources->memory) {}

  bool next(Item& out) override {
    std::int64_t tokens = -given_;
    for (const Item& sequence : held_) tokens += size_of(sequence);
    while (tokens < length_ && input_->next(out)) {
      admit(out);
      if (out.error) return true;
      if (size_of(out) == 0) continue;
      tokens += size_of(held_.emplace_back(std::exchange(out, {})));
    }
    if (tokens < (options_.drop_remainder ? length_ : 1)) return false;
    out.clear();
    out.key = batch_key(held_.front().key.child(given_));
    in_stage(name_, [&] { make_row(out.element); });
    return true;
  }

 private:
  // With its end token.
  std::int64_t size_of(const Item& sequence) const {
    return sequence.element.tensors()[0].shape()[0] + (options_.eos ? 1 : 0);
  }

  // Makes `item` a dict that fits the row, or else an error.
  void admit(Item& item) {
    if (item.error) return;
    try {
      Element& sequence = item.element;
      if (sequence.structure().kind() == Structure::Kind::kTensor) {
        Tensors::reset(sequence, *only_tokens_);
      }
      // An empty list from Python comes as float64.
      if (const Tensor& tokens = sequence[kTokens].tensor();
          tokens.spec() == TensorSpec{{0}, DType::kFloat64}) {
        sequence = sequence.with(kTokens, std::vector<std::int64_t>());
      }
      if (held_.empty()) learn_layout(sequence);
      check_signature(sequence_spec_, sequence);
      row_count(sequence);
      if (!options_.split && size_of(item) > length_) {
        fail(Code::kInvalidArgument, "a sequence of ", size_of(item),
             " tokens is longer than a row; shorten it, or let it be split");
      }
    } catch (...) {
      item.fail_in(name_);
    }
  }

  void learn_layout(const Element& sequence) {
    Spec spec = spec_of(sequence);
    row_spec_ = row_spec(spec, length_);
    for (TensorSpec& field : spec.tensors()) field.shape = field.shape.row().batched(kUnknown);
    sequence_spec_ = std::move(spec);
    marks_ = marks_for(row_spec_, options_);
  }

  void make_row(Element& row) {
    const std::span<Tensor> fields = Tensors::reset(row, row_spec_.structure());
    for (std::size_t i = 0; i < fields.size(); ++i)
      fields[i] = Tensors::view(row_spec_.tensors()[i], {}, nullptr);
    allocate_together(memory_, fields);
    for (const Tensor& field : fields) std::memset(Tensors::writable(field), 0, field.nbytes());
    for (const Marks& marks : marks_) fill(row[marks.field].tensor(), marks.padding);

    std::int32_t done = 0;
    for (std::int64_t at = 0; at < length_ && done < std::ssize(held_);) {
      const std::int64_t left = size_of(held_[done]) - given_;
      if (left > length_ - at && !options_.split) break;
      const std::int64_t count = std::min(left, length_ - at);
      write_piece(held_[done].element, count, done + 1, row, at);
      at += count;
      given_ = count < left ? given_ + count : 0;
      if (count == left) ++done;
    }
    held_.erase(held_.begin(), held_.begin() + done);
  }

  // Writes `count` tokens of `sequence`, from `given_` on, at `at` in `row`.
  void write_piece(const Element& sequence, std::int64_t count, std::int32_t segment,
                   const Element& row, std::int64_t at) const {
    const std::int64_t own = std::min(count, sequence.tensors()[0].shape()[0] - given_);
    for (const Structure::Child& child : sequence.structure().children()) {
      const std::span<const Tensor> from = sequence[child.name].tensors();
      const std::span<const Tensor> to = row[child.name].tensors();
      for (std::size_t i = 0; i < from.size() && own > 0; ++i) {
        const std::size_t size = array_bytes({from[i].shape().row(), from[i].dtype()});
        std::memcpy(Tensors::writable(to[i]) + at * size,
                    Tensors::writable(from[i]) + given_ * size, own * size);
      }
    }
    for (const Marks& marks : marks_)
      fill(Tensors::rows(row[marks.field].tensor(), at + own, count - own), marks.end);
    const auto start_of = [&](const char* name) {
      return const_cast<std::int32_t*>(row[name].data<std::int32_t>()) + at;
    };
    std::fill_n(start_of(kSegments), count, segment);
    std::iota(start_of(kPositions), start_of(kPositions) + count, 0);
  }

  void visit(State& state) override {
    state(given_, held_, *input_);
    if (!state.restoring()) return;
    std::vector<Item> saved = std::exchange(held_, {});
    for (Item& sequence : saved) {
      admit(sequence);
      State::expect(!sequence.error);
      held_.push_back(std::move(sequence));
    }
    State::expect(held_.empty() ? given_ == 0 : given_ < size_of(held_.front()));
  }

  CursorPtr input_;
  const std::string& name_;
  std::int64_t length_;
  PackOptions options_;
  BlockPool& memory_;
  StructureRef only_tokens_ =
      Tensors::structure(Structure::Kind::kDict, {{kTokens, &Structure::tensor()}});
  std::vector<Item> held_;
  std::int64_t given_ = 0;  // The tokens of the first that earlier rows had.

  // Those of held_.
  Spec sequence_spec_;
  Spec row_spec_;
  std::vector<Marks> marks_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::pack(std::int64_t length, const PackOptions& options) const {
  Node node = Node::after(*this, absl::StrCat("pack(", length, ")"), Flow::varying());
  require(length >= 1 && length <= INT32_MAX, node.name(), "the length must be from 1 to 2^31 - 1");
  absl::StrAppend(&node.identity.text, options.eos ? absl::StrCat(*options.eos) : "",
                  options.split ? " split " : " whole ", options.pad_value,
                  options.drop_remainder ? "drop" : "");
  node.hold_elements();
  node.traits.batched = false;
  node.traits.batch_size = 0;
  if (std::optional<Spec>& spec = node.traits.spec) {
    in_stage(node.name(), [&] {
      spec = row_spec(*spec, length);
      marks_for(*spec, options);
    });
  }
  return std::move(node).finish([length, options](const Node& self, const Context& context) {
    return std::make_unique<PackCursor>(self, length, options, context);
  });
}

}  // namespace headrace
