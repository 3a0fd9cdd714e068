#include "stages/batching/detail/batch_of_runs.h"

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "core/arithmetic.h"
#include "core/system/mutex.h"
#include "core/tensors.h"
#include "runtime/stack.h"

namespace headrace::internal {
namespace {

// A transform gets about this much of a table at a time, so that the rows stay in the nearest
// cache.
constexpr std::size_t kTableBytesAtOnce = 16 << 10;

// A part is about this much of a batch, or this many rows. Each call of a transform has a cost for
// each column, so smaller parts would look dear, and be made smaller still.
constexpr std::size_t kPartBytes = 64 << 10;
constexpr std::int64_t kMostPartRows = 128;

// How many rows of `spec` take `bytes`.
std::int64_t rows_in(std::size_t bytes, const Spec& spec) {
  std::size_t row_bytes = 1;
  for (const TensorSpec& field : spec.tensors()) row_bytes += array_bytes(field);
  return static_cast<std::int64_t>(divide_up(bytes, row_bytes));
}

// What one call of the input has given: a run, or else one item.
struct Piece {
  std::int64_t size() const { return std::max<std::int64_t>(run.size(), 1); }

  std::int64_t first = 0;  // In the batch.
  RowRun run;
  Item item;
};

// What is left of some rows once their numbers are in the batch: their strings, or an error.
struct Remainder {
  std::int64_t first;
  Item item;
};

struct RunsSlot final : ItemSlot {
  std::vector<Piece> pieces;  // This only grows, so that the pieces keep their storage.
  std::size_t piece_count = 0;
  mutable Mutex mutex;
  std::vector<Remainder> remainders ABSL_GUARDED_BY(mutex);
  std::exception_ptr fatal ABSL_GUARDED_BY(mutex);  // From a lack of memory.
};

// Copies the numbers of a run's `columns` to the batch from row `first` on, unless they were made
// there. Returns false if they do not fit.
bool place_run(const Element& columns, const Element& batch, std::int64_t first) {
  if (&columns.structure() != &batch.structure()) return false;
  for (std::size_t i = 0; i < batch.tensors().size(); ++i) {
    const Tensor& from = columns.tensors()[i];
    const Tensor& to = batch.tensors()[i];
    const TensorSpec row{from.shape().row(), from.dtype()};
    if (!is_row_of(row, to.spec())) return false;
    if (is_string(row.dtype)) continue;
    std::byte* target = Tensors::writable(to) + first * array_bytes(row);
    if (target != from.raw_data()) std::memcpy(target, from.raw_data(), from.nbytes());
  }
  return true;
}

class RunsWork final : public Work {
 public:
  RunsWork(const BatchStage& stage, const Context& context)
      : stage_(stage),
        has_strings_(std::ranges::any_of(stage.row_spec->tensors(), is_string, &TensorSpec::dtype)),
        part_rows_(std::min(rows_in(kPartBytes, *stage.row_spec), kMostPartRows)),
        account_(context.account()),
        scratch_(*context.resources->memory),
        memory_(stage.memory != nullptr ? *stage.memory : scratch_) {}

  std::unique_ptr<ItemSlot> make_slot() const override { return std::make_unique<RunsSlot>(); }

  bool pull(Cursor& input, ItemSlot& any) override {
    auto& slot = static_cast<RunsSlot&>(any);
    slot.piece_count = 0;
    for (slot.consumed = 0; slot.consumed < stage_.size; ++slot.piece_count) {
      if (slot.piece_count == slot.pieces.size()) slot.pieces.emplace_back();
      Piece& piece = slot.pieces[slot.piece_count];
      if (!input.next_run(stage_.size - slot.consumed, piece.run)) {
        piece.run.clear();
        if (!input.next(piece.item)) break;
      }
      piece.first = slot.consumed;
      slot.consumed += piece.size();
    }
    slot.parts = divide_up(slot.consumed, part_rows_);
    if (slot.consumed == 0 || (slot.consumed < stage_.size && stage_.drop_remainder)) return false;
    const Piece& first = slot.pieces.front();
    slot.item.key = batch_key(first.run.size() > 0 ? first.run.rows[0].key() : first.item.key);
    in_stage(stage_.name,
             [&] { allocate_batch(*stage_.row_spec, slot.consumed, memory_, slot.item.element); });
    return true;
  }

  void fill(ItemSlot& any, std::int64_t first_part, std::int64_t end_part) const noexcept override {
    auto& slot = static_cast<RunsSlot&>(any);
    std::int64_t begin = first_part * part_rows_;
    const std::int64_t end = std::min(end_part * part_rows_, slot.consumed);
    const auto pieces = std::span(slot.pieces).first(slot.piece_count);
    try {
      for (auto piece = std::ranges::upper_bound(pieces, begin, {}, &Piece::first) - 1; begin < end;
           ++piece) {
        const std::int64_t count = std::min(end, piece->first + piece->size()) - begin;
        if (piece->run.size() == 0) {
          fill_row(slot, piece->item, begin);
        } else {
          fill_rows(slot, piece->run, begin - piece->first, count, begin);
        }
        begin += count;
      }
    } catch (...) {
      const Lock lock(slot.mutex);
      slot.fatal = std::current_exception();
    }
  }

  void finish(ItemSlot& any) override {
    auto& slot = static_cast<RunsSlot&>(any);
    for (Piece& piece : std::span(slot.pieces).first(slot.piece_count)) {
      piece.run.release();
      if (piece.run.size() == 0) piece.item.clear();
    }
    const Lock lock(slot.mutex);
    if (slot.fatal) std::rethrow_exception(slot.fatal);
    if (slot.remainders.empty()) return;
    const Span span(account_);
    std::ranges::sort(slot.remainders, {}, &Remainder::first);
    for (Remainder& remainder : slot.remainders) rest_.push_back(std::move(remainder.item));
    slot.remainders.clear();
    const Key key = slot.item.key;
    if (begin_group(rest_, slot.item)) stack_strings(rest_, slot.item.element);
    slot.item.key = key;
    rest_.clear();
  }

  std::int64_t skip(Cursor& input, std::int64_t count) const override {
    return stage_.skip(input, count);
  }

  std::size_t bytes(const ItemSlot& any) const override {
    const auto& slot = static_cast<const RunsSlot&>(any);
    std::size_t size = 0;
    for (const Tensor& column : slot.item.element.tensors()) size += array_bytes(column.spec());
    for (const Piece& piece : std::span(slot.pieces).first(slot.piece_count))
      size += nbytes(piece.run.columns) + nbytes(piece.item.element);
    if (!has_strings_ || slot.pieces.front().run.table == nullptr) return size;
    // These strings were made by the transform, and so are in no piece.
    const Lock lock(slot.mutex);
    for (const Remainder& remainder : slot.remainders) size += nbytes(remainder.item.element);
    return size;
  }

 private:
  // Does `count` rows of `run` from `from` on, which are the batch's from `first` on.
  void fill_rows(RunsSlot& slot, const RowRun& run, std::int64_t from, std::int64_t count,
                 std::int64_t first) const {
    if (run.table != nullptr && stage_.transform.empty() && gather(slot, run, from, count, first))
      return;
    // These are kept for their storage.
    thread_local RowRun part;
    thread_local Item result;
    const absl::Cleanup release = [] {
      part.clear();
      result.clear();
    };
    const std::int64_t most =
        run.table != nullptr ? rows_in(kTableBytesAtOnce, run.table->spec()) : count;
    for (const std::int64_t end = first + count; first < end; first += part.size()) {
      run.slice(from, std::min(most, end - first), part);
      from += part.size();
      if (stage_.transform.apply_to_run(part, scratch_, {&slot.item.element, first}, result) &&
          place_run(result.element, slot.item.element, first)) {
        if (has_strings_) keep(slot, first, result);
        continue;
      }
      for (std::int64_t row = 0; row < part.size(); ++row) {
        part.read(row, stage_.name, result);
        fill_row(slot, result, first + row);
      }
    }
  }

  // Returns false if a row cannot be read.
  static bool gather(RunsSlot& slot, const RowRun& run, std::int64_t from, std::int64_t count,
                     std::int64_t first) {
    try {
      run.table->gather(std::span(run.rows).subspan(from, count), slot.item.element, first);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void fill_row(RunsSlot& slot, Item& item, std::int64_t row) const {
    stage_.transform.apply(item, scratch_, {&slot.item.element, row});
    try {
      if (!item.error && !place(item.element, slot.item.element, row))
        check_signature(*stage_.row_spec, item.element);
    } catch (const Error&) {
      item.fail_in(stage_.name);
    }
    if (item.error || has_strings_) keep(slot, row, item);
  }

  static void keep(RunsSlot& slot, std::int64_t first, Item& item) {
    const Lock lock(slot.mutex);
    slot.remainders.push_back({first, std::exchange(item, {})});
  }

  const BatchStage& stage_;
  const bool has_strings_;
  const std::int64_t part_rows_;
  Account* account_;
  BlockPool& scratch_;
  BlockPool& memory_;
  std::vector<Item> rest_;  // For finish() alone.
};

}  // namespace

std::unique_ptr<Work> batch_of_runs(const BatchStage& stage, const Context& context) {
  return std::make_unique<RunsWork>(stage, context);
}

}  // namespace headrace::internal
