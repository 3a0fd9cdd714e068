#include <algorithm>

#include "core/arithmetic.h"
#include "core/encoding/wire.h"
#include "core/random.h"
#include "io/arrow/arrow_sources.h"
#include "stages/mapping/detail/operation_call.h"
#include "stages/sources/from_indexable.h"

namespace headrace::internal {
namespace {

// Replaces a position with its row, or a run of positions with their rows.
class ArrowTable final : public FieldOperation {
 public:
  explicit ArrowTable(const ArrowPass& pass) : columns_(pass.columns) {
    while (ArrowBatch batch = pass.next(columns_)) {
      firsts_.push_back(size_);
      size_ += batch->length;
      batches_.push_back(std::move(batch));
    }
  }

  std::int64_t size() const { return size_; }

  std::string name() const override { return kFromArrow; }
  bool takes_runs() const override { return is_complete(columns_.spec()); }
  void describe_fields(FieldSpecs& /*specs*/) const override {}  // The source has its own spec.

  void apply_to_fields(Fields& fields) const override {
    const OperationCall& call = OperationCall::of(fields);
    const Tensor positions = std::move(fields.operand());
    if (positions.shape().rank() == 0)
      return read_row(positions.item<std::int64_t>(), call.memory(), call.item().element);
    std::vector<ArrowColumns::Stretch> stretches;
    for (const std::int64_t position : positions.values<std::int64_t>()) {
      const ArrowColumns::Stretch row = find(position);
      ArrowColumns::Stretch* last = stretches.empty() ? nullptr : &stretches.back();
      if (last != nullptr && last->batch == row.batch && last->first + last->count == row.first) {
        ++last->count;
      } else {
        stretches.push_back(row);
      }
    }
    columns_.read(stretches, call.memory(), call.item().element);
  }

  std::uint64_t digest(Depth depth) const {
    constexpr std::int64_t kGlancedRows = 64;
    const std::shared_ptr<BlockPool> memory = BlockPool::host();
    std::uint64_t hash = 0;
    Element row;
    WireWriter out;
    for (std::int64_t i = 0; i < size_;
         i += depth == Depth::kWhole ? 1 : divide_up(size_, kGlancedRows)) {
      out.bytes().clear();
      try {
        read_row(i, *memory, row);
        out.element(row);
      } catch (const Error& error) {
        out.string(error.cause());
      }
      hash = bulk_hash(out.bytes(), hash);
      InterruptScope::poll();
    }
    return hash;
  }

 private:
  ArrowColumns::Stretch find(std::int64_t position) const {
    const std::size_t number = std::ranges::upper_bound(firsts_, position) - firsts_.begin() - 1;
    return {batches_[number].get(), position - firsts_[number], 1};
  }

  void read_row(std::int64_t position, BlockPool& memory, Element& out) const {
    const ArrowColumns::Stretch row = find(position);
    columns_.read(*row.batch, row.first, memory, out);
  }

  ArrowColumns columns_;
  std::vector<ArrowBatch> batches_;
  std::vector<std::int64_t> firsts_;  // The position of each batch's first row.
  std::int64_t size_ = 0;
};

}  // namespace

void describe_columns(const ArrowColumns& columns, Node& node) {
  node.identity.text += columns.identity();
  node.identity.format1_forms = [form = columns.format1_form()] { return std::vector{form}; };
  node.traits.spec = columns.spec();
}

Dataset arrow_table(const ArrowPass& pass) {
  const auto table = std::make_shared<const ArrowTable>(pass);
  Node node = indexed_source(table->size(), table);
  describe_columns(pass.columns, node);
  node.identity.digest = [table](Depth depth) { return table->digest(depth); };
  return std::move(node).finish();
}

}  // namespace headrace::internal
