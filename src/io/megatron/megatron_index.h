// The .idx file of a Megatron dataset, which says where each document is in the .bin file.
//
// After a header come each sequence's length (int32) and its offset in bytes (int64), and then the
// first sequence of each document and the end of the last (int64). All are little-endian.
#pragma once

#include <cstdint>
#include <string_view>

#include "headrace/dtype.h"
#include "storage/file.h"

namespace headrace::internal {

// A view of the file's bytes. An index may have a billion entries, so each is checked only when it
// is used.
class MegatronIndex {
 public:
  // Throws unless the header is sound, and fits the file's size.
  explicit MegatronIndex(std::string_view bytes);

  DType dtype() const { return dtype_; }
  std::int64_t documents() const { return documents_; }

  // The size that the .bin file must have.
  std::int64_t data_bytes() const;

  // Throws if the document's entries contradict each other.
  ByteRange range_of(std::int64_t document) const;

 private:
  ByteRange range_of_sequence(std::int64_t sequence) const;
  std::int64_t first_sequence_of(std::int64_t document) const;

  std::string_view bytes_;
  DType dtype_;
  std::int64_t sequences_;
  std::int64_t documents_;
};

}  // namespace headrace::internal
