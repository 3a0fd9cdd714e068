// The rows that pack makes: their fields, and how sequences are written into them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/memory/block_pool.h"
#include "headrace/options.h"

namespace headrace::internal {

// A stretch of one sequence. It may end with the end token, which is just past the sequence's own.
struct Stretch {
  const Element* sequence;
  std::int64_t first;
  std::int64_t count;
};

class RowLayout {
 public:
  // `sequences` is a dict, or else the tokens alone. Throws if they cannot be packed.
  RowLayout(const Spec& sequences, std::int64_t length, const PackOptions& options);

  const Spec& row_spec() const { return row_; }

  // Throws unless `sequence`, a dict, fits these rows.
  void check(const Element& sequence) const;

  // Requires that the stretches fit in a row.
  void write(std::span<const Stretch> stretches, BlockPool& memory, Element& row) const;

 private:
  // Where a tensor of the sequences is in the row, and what it has in the padding and beside the
  // end token.
  struct Column {
    std::size_t index;
    Tensor padding;
    Tensor end;
  };

  Column column_for(std::size_t index, const PackOptions& options) const;
  void write_numbering(std::span<const Stretch> stretches, const Element& row) const;

  Spec sequence_;
  Spec row_;
  std::vector<Column> columns_;
  bool has_cu_seqlens_;
};

}  // namespace headrace::internal
