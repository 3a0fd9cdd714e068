// Reading the batches of Arrow's C stream interface.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/memory/block_pool.h"
#include "headrace/arrow.h"
#include "io/columns/columns.h"

namespace headrace::internal {

// One of Arrow's structs, which is released with its owner.
template <typename T>
struct ArrowOwner : T {
  ArrowOwner() : T{} {}
  ArrowOwner(const ArrowOwner&) = delete;
  ~ArrowOwner() {
    if (this->release != nullptr) this->release(this);
  }
};

// Throws the stream's own error unless `status`, from one of its calls, is 0.
void check_status(ArrowArrayStream& stream, int status);

// One array on the way from a batch down to a column's values.
struct ArrowStep {
  enum class Kind : std::uint8_t {
    kStruct,
    kList,
    kFixedList,
    kDictionary,
    kNumbers,
    kBools,
    kStrings,
    kViews,
    kFixedStrings,
    kNulls,
    kDecimals,
    kFileBytes,  // The two fields of Hugging Face's struct for a photo or a sound.
    kFilePath,
  };

  Kind kind;
  std::int64_t number = 0;  // A struct's child, a fixed size, or the bytes of a decimal.
  DType dtype{};            // Of the offsets, the indices or the numbers.
  std::int64_t children = 0;
  std::int64_t scale = 0;  // Of a decimal.
  Shape axes{};            // Of a fixed list, which has several if it is a tensor.
};

// Makes elements of the rows of batches that have one schema. A struct is a dict, and a list is a
// dimension. Thread-safe.
class ArrowColumns {
 public:
  ArrowColumns(const ArrowSchema& schema, const std::vector<std::string>& wanted,
               const io::Defaults& defaults);

  const Spec& spec() const { return spec_; }
  std::string identity() const { return identity_of(columns_); }
  Format1Form format1_form() const { return format1_form_of(columns_); }

  // Throws unless `batch` is laid out as the schema says. The interface does not show its types.
  void check(const ArrowArray& batch) const;

  // The values are copied.
  void read(const ArrowArray& batch, std::int64_t row, BlockPool& memory, Element& out) const;

  // Consecutive rows of one batch.
  struct Stretch {
    const ArrowArray* batch;
    std::int64_t first;
    std::int64_t count;
  };

  // Stacks the rows of `stretches`, a column at a time. Requires that every size in spec() is
  // known.
  void read(std::span<const Stretch> stretches, BlockPool& memory, Element& out) const;

  // One row of one of some batches.
  struct Pick {
    std::int64_t batch : 24;
    std::int64_t row : 40;
  };

  // The same, for rows in any order.
  void gather(std::span<const ArrowArray* const> batches, std::span<const Pick> picks,
              BlockPool& memory, Element& out) const;

  // From now on, batches have only the schema's fields that the columns are in. Returns the
  // ascending indices that those had.
  std::vector<std::int64_t> drop_unused_fields();

 private:
  std::vector<std::vector<ArrowStep>> routes_;  // By a column's source.
  std::vector<Column> columns_;
  Spec spec_;
};

}  // namespace headrace::internal
