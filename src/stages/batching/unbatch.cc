#include "core/arithmetic.h"
#include "core/tensors.h"
#include "runtime/node.h"
#include "runtime/stack.h"

namespace headrace {
namespace internal {
namespace {

class UnbatchCursor final : public StatefulCursor {
 public:
  // A failed batch stands for `failed_rows` errors, so that a known cardinality stays true.
  UnbatchCursor(CursorPtr input, const std::string& name, std::int64_t failed_rows)
      : input_(std::move(input)), name_(name), failed_rows_(failed_rows) {}

  bool next(Item& out) override {
    while (row_ == rows_) {
      if (!next_batch()) return false;
    }
    out.clear();
    out.key = batch_.key.child(row_);
    out.from = batch_.from;
    out.error = batch_.error;
    if (!out.error) read_row(batch_.element, row_, out.element);
    if (++row_ == rows_) batch_.clear();
    return true;
  }

 private:
  bool next_batch() {
    if (!input_->next(batch_)) return false;
    row_ = 0;
    rows_ = failed_rows_;
    try {
      if (!batch_.error) rows_ = row_count(batch_.element);
    } catch (...) {
      batch_.fail_in(name_);
    }
    return true;
  }

  void visit(State& state) override {
    state(row_, rows_, *input_);
    State::expect(row_ <= rows_);
    if (row_ < rows_) state(batch_);
  }

  CursorPtr input_;
  const std::string& name_;
  std::int64_t failed_rows_;
  Item batch_;
  std::int64_t row_ = 0;
  std::int64_t rows_ = 0;
};

// Takes the first dimension off `spec`, and returns its size or kUnknown.
std::int64_t strip_rows(Spec& spec) {
  std::int64_t rows = kUnknown;
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    Shape& shape = spec.tensors()[i].shape;
    const std::string field = field_name(spec.structure(), i);
    require(shape.rank() > 0, "unbatch", field + " is a scalar, which has no rows");
    require(rows == kUnknown || shape[0] == kUnknown || shape[0] == rows, "unbatch",
            absl::StrCat(field, " has ", shape[0], " rows, but another has ", rows));
    rows = std::max(rows, shape[0]);
    shape = shape.row();
  }
  return rows;
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::unbatch() const {
  Node node = Node::after(*this, "unbatch", Flow::varying());
  node.require_rows();
  node.keep_notes();
  node.identity.holds_elements = true;
  node.traits.batched = false;
  node.traits.may_be_batched = false;
  node.traits.batch_size = 0;
  const std::int64_t rows = node.traits.spec ? strip_rows(*node.traits.spec) : kUnknown;
  if (const std::int64_t batches = cardinality(); rows > 0 && batches != kUnknown) {
    node.traits.cardinality = batches == kInfinite ? kInfinite : saturating_multiply(batches, rows);
  }
  return std::move(node).finish([rows](const Node& self, const Context& context) {
    return std::make_unique<UnbatchCursor>(self.input()->open(context), self.name(),
                                           std::max<std::int64_t>(rows, 1));
  });
}

}  // namespace headrace
