#include "io/records/stored_index.h"

#include <algorithm>

#include "core/encoding/wire.h"
#include "core/random.h"

namespace headrace::internal {
namespace {

constexpr std::string_view kIndexMagic = "HEADINDX";
constexpr std::uint64_t kIndexVersion = 1;

StoredIndex read_index(WireReader& in) {
  WireReader::expect(in.number() == kIndexVersion);
  StoredIndex stored;
  IndexSubject& subject = stored.subject;
  subject.reading = in.string();
  subject.size = static_cast<std::int64_t>(in.number(kInt64Max / 2));
  subject.place = in.number();
  subject.modified = in.number();
  subject.sample = in.number();
  stored.index.end = static_cast<std::int64_t>(in.number(subject.size));
  const auto step = [&](std::int64_t& value, std::int64_t most) {
    const std::uint64_t difference = in.short_number();
    WireReader::expect(difference <= static_cast<std::uint64_t>(most - value));
    value += static_cast<std::int64_t>(difference);
  };
  Place place;
  for (std::uint64_t left = in.number(subject.size); left > 0; --left) {
    step(place.offset, stored.index.end);
    step(place.number, subject.size + 1);
    stored.index.places.push_back(place);
  }
  WireReader::expect(in.at_end());
  return stored;
}

}  // namespace

IndexSubject::IndexSubject(const Format& format, const std::string& path,
                           const FileVersion& version)
    : reading(absl::StrCat(format.name, " ", format.scanning)),
      size(version.size),
      place(stable_hash(absolute_path(path))),
      modified(version.modified) {}

bool IndexSubject::may_be(const IndexSubject& file) const {
  return reading == file.reading && size == file.size &&
         (place != file.place || modified == file.modified);
}

std::uint64_t sample_of(const File& file) {
  constexpr std::int64_t kPieces = 4;
  const std::int64_t size = std::min<std::int64_t>(file.size(), 1024);
  std::vector<ByteRange> pieces;
  for (std::int64_t piece = 0; piece < kPieces; ++piece) {
    const std::int64_t begin = (file.size() - size) * piece / (kPieces - 1);
    pieces.push_back({begin, begin + size});
  }
  return hash_pieces(file, pieces, 0);
}

std::string encode_index(const IndexSubject& subject, const FileIndex& index) {
  WireWriter out;
  out.bytes() = kIndexMagic;
  out.number(kIndexVersion);
  out.string(subject.reading);
  out.number(subject.size);
  out.number(subject.place);
  out.number(subject.modified);
  out.number(subject.sample);
  out.number(index.end);
  out.number(index.places.size());
  for (Place before; const Place& place : index.places) {
    out.short_number(place.offset - before.offset);
    out.short_number(place.number - before.number);
    before = place;
  }
  out.number(bulk_hash(out.bytes()));
  return std::move(out.bytes());
}

std::optional<StoredIndex> decode_index(std::string_view bytes) {
  constexpr std::size_t kChecksumSize = 8;
  if (!bytes.starts_with(kIndexMagic) || bytes.size() < kIndexMagic.size() + kChecksumSize)
    return std::nullopt;
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumSize);
  if (WireReader(bytes.substr(body.size())).number() != bulk_hash(body)) return std::nullopt;
  try {
    WireReader in(body.substr(kIndexMagic.size()));
    return read_index(in);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace headrace::internal
