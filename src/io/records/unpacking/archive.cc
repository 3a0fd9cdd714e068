#include "io/records/unpacking/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cerrno>
#include <clocale>

#include "absl/cleanup/cleanup.h"
#include "core/errors.h"

namespace headrace::internal {

bool starts_tar(std::string_view head) {
  constexpr std::size_t kMagicOffset = 257;
  // Text may have that word there by chance, but not the zeros that pad a member's name.
  return head.rfind("ustar", kMagicOffset) == kMagicOffset && head.find('\0') < kMagicOffset;
}

Archive::Archive(Kind kind) : kind_(kind), handle_(archive_read_new(), archive_read_free) {
  archive* handle = handle_.get();
  if (handle == nullptr) throw std::bad_alloc();
  if (kind == Kind::kTar) check(archive_read_support_format_tar(handle));
  if (kind == Kind::kZip) check(archive_read_support_format_zip_seekable(handle));
  if (kind != Kind::kPacked) return;
  check(archive_read_support_format_raw(handle));
  check(archive_read_support_format_empty(handle));
  for (const auto support : {archive_read_support_filter_zstd, archive_read_support_filter_xz,
                             archive_read_support_filter_bzip2}) {
    // With a warning, it would run another program.
    if (support(handle) != ARCHIVE_OK) {
      fail(Code::kUnavailable, "libarchive was built without zstd, xz or bzip2");
    }
  }
}

std::int64_t Archive::guarded(const auto& callback) noexcept {
  if (stream_error_) return ARCHIVE_FATAL;
  try {
    return callback();
  } catch (...) {
    stream_error_ = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

Archive::Archive(Kind kind, Stream stream) : Archive(kind) {
  stream_ = std::move(stream);
  const auto read = [](archive*, void* data, const void** block) -> la_ssize_t {
    auto& self = *static_cast<Archive*>(data);
    return self.guarded([&] {
      const std::string_view bytes = self.stream_.next();
      *block = bytes.data();
      return std::ssize(bytes);
    });
  };
  const auto skip = [](archive*, void* data, la_int64_t count) -> la_int64_t {
    auto& self = *static_cast<Archive*>(data);
    // After an error it would ask again for ever. After 0 it reads instead, and so fails.
    return std::max<la_int64_t>(self.guarded([&] { return self.stream_.skip(count), count; }), 0);
  };
  check(archive_read_open2(handle_.get(), this, nullptr, read, stream_.skip ? +skip : nullptr,
                           nullptr));
}

Archive::Archive(Kind kind, std::string_view whole) : Archive(kind) {
  check(archive_read_open_memory(handle_.get(), whole.data(), whole.size()));
}

std::optional<Archive::Member> Archive::next() {
  // libarchive spells names in the thread's locale. Without such a locale, this changes nothing.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const absl::Cleanup restore = [before = uselocale(utf8)] { uselocale(before); };
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(handle_.get(), &entry);
  // For a name that it cannot spell, it gives the name's own bytes. Other warnings mean damage.
  const bool misspelt = status == ARCHIVE_WARN && archive_errno(handle_.get()) == EILSEQ;
  if (!misspelt) check(status);
  if (status == ARCHIVE_EOF) return std::nullopt;
  const char* name = archive_entry_pathname(entry);
  return Member{
      name != nullptr ? name : "", archive_entry_size(entry),
      archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr,
      archive_entry_filetype(entry) == AE_IFLNK || archive_entry_hardlink(entry) != nullptr,
      archive_entry_sparse_count(entry) > 0};
}

std::size_t Archive::read(std::span<char> out) {
  const la_ssize_t count = archive_read_data(handle_.get(), out.data(), out.size());
  if (count <= 0) check(count);
  return count;
}

std::string_view Archive::block() {
  const void* data = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  for (int status = ARCHIVE_OK; size == 0 && status != ARCHIVE_EOF; check(status)) {
    status = archive_read_data_block(handle_.get(), &data, &size, &offset);
  }
  return {static_cast<const char*>(data), size};
}

std::int64_t Archive::header_offset() const { return archive_read_header_position(handle_.get()); }

std::int64_t Archive::offset() const { return archive_filter_bytes(handle_.get(), 0); }

std::int64_t Archive::packed_offset() const { return archive_filter_bytes(handle_.get(), -1); }

void Archive::check(std::int64_t status) const {
  if (stream_error_) std::rethrow_exception(stream_error_);
  if (status >= ARCHIVE_OK) return;
  constexpr const char* kNames[] = {"tar", "zip", "compressed"};
  const char* cause = archive_error_string(handle_.get());
  fail(Code::kDataLoss, "the ", kNames[static_cast<int>(kind_)],
       " data is damaged or cut short: ", cause != nullptr ? cause : "it cannot be read",
       kind_ == Kind::kPacked ? "; if damaged, any earlier records may be wrong" : "");
}

}  // namespace headrace::internal
