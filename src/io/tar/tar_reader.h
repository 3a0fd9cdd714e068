// The members of a tar file, or of several that have been joined.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "io/records/input.h"
#include "io/records/unpacking/archive.h"

namespace headrace::internal {

// libarchive takes any block of zeros for the end. This makes sure that it is no hole.
class TarReader {
 public:
  // `input` is at a header or at the end of an archive, and outlives this.
  explicit TarReader(Input& input);

  std::optional<Archive::Member> next();

  // Where in the file the last header, or the end, began.
  std::int64_t header_offset() const { return start_ + archive_->header_offset(); }

  // More of the present member, as Archive::read gives.
  std::size_t read(std::span<char> out) { return archive_->read(out); }

  // How many bytes have been taken from the input, and not yet given. Once read() has given those,
  // the caller may take the rest of the member from the input itself.
  std::int64_t buffered() const { return fed_ - start_ - archive_->offset(); }

 private:
  void open();
  std::string_view feed();
  bool pass_zeros();

  Input& input_;
  std::int64_t start_;      // Of the present archive.
  std::int64_t fed_;        // How far into the file the archive takes itself to be.
  std::string_view block_;  // The last that it was given, which ends there.
  bool feeds_again_ = false;
  std::optional<Archive> archive_;
};

}  // namespace headrace::internal
