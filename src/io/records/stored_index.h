// The bytes of a stored index. docs/compatibility.md has the format.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/records/record_index.h"

namespace headrace::internal {

// What an index was made from.
struct IndexSubject {
  // All but the sample.
  IndexSubject(const Format& format, const std::string& path, const FileVersion& version);
  IndexSubject() = default;

  // Whether the index of this may be that of `file`, as far as can be told without the samples. A
  // copy in another place has another version, so versions count only within one place.
  bool may_be(const IndexSubject& file) const;

  std::string reading;  // The format, and its settings that affect where the records are.
  std::int64_t size = 0;
  std::uint64_t place = 0;  // A hash of the whole path.
  std::uint64_t modified = 0;
  std::uint64_t sample = 0;
};

// A hash of a few pieces of the file, spread from its start to its end.
std::uint64_t sample_of(const File& file);

std::string encode_index(const IndexSubject& subject, const FileIndex& index);

struct StoredIndex {
  IndexSubject subject;
  FileIndex index;
};

// Nothing if the bytes are damaged, or of a later format.
std::optional<StoredIndex> decode_index(std::string_view bytes);

}  // namespace headrace::internal
