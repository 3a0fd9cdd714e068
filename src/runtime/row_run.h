// Many rows handed from stage to stage at once. Tables, readers and Arrow all use this one form.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "runtime/item.h"

namespace headrace::internal {

// A position in a stage's output, in the pass that has the key `context`.
struct Row {
  static constexpr std::int64_t kAbsent = -1;  // See Item::absent.

  Key key() const { return context.child(index); }

  std::int64_t index;
  Key context;
};

// Elements in memory, by index. Thread-safe. Indices are always in range.
class Table {
 public:
  explicit Table(Spec spec) : spec_(std::move(spec)) {}
  virtual ~Table() = default;

  const Spec& spec() const { return spec_; }  // Of one row. Every size is known.

  virtual void read(std::int64_t index, Element& out) const = 0;

  // Copies `rows` into `batch` from row `first` on, a column at a time. Requires a table without
  // strings, and a batch of the table's spec.
  virtual void gather(std::span<const Row> rows, const Element& batch,
                      std::int64_t first) const = 0;

 private:
  Spec spec_;
};

// Consecutive elements of a stream, none of which has failed so far.
struct RowRun {
  std::int64_t size() const { return std::ssize(rows); }

  // Makes this the `count` rows from `position` on, of a source opened with the key `context`.
  void start(const Key& context, std::int64_t position, std::int64_t count);

  // Makes `out` a run of rows [first, first + count). The two share their values.
  void slice(std::int64_t first, std::int64_t count, RowRun& out) const;

  // Makes `out` the item that next() would have given for one row. If the row cannot be read,
  // the item is an error of `stage`.
  void read(std::int64_t row, std::string_view stage, Item& out) const noexcept;

  // Lets go of the values, but keeps the storage. clear() also makes the run empty.
  void release();
  void clear() {
    release();
    rows.clear();
  }

  std::vector<Row> rows;
  Provenance from;  // Of the first row, unless there is a table.

  // The values are either still in a table, to be read on any thread, or else in `columns`, whose
  // tensors have a row for each element.
  const Table* table = nullptr;
  Element columns;
};

}  // namespace headrace::internal
