// Reading the batches of Arrow's C stream interface, whose structs are a stable ABI.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/memory/block_pool.h"
#include "io/columns/columns.h"

namespace headrace::internal {

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t n_buffers;
  std::int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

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

 private:
  std::vector<std::vector<ArrowStep>> routes_;  // By a column's source.
  std::vector<Column> columns_;
  Spec spec_;
};

}  // namespace headrace::internal
