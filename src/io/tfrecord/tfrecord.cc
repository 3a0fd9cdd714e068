#include "io/tfrecord/tfrecord.h"

#include <isa-l/crc.h>

#include <cstring>

#include "core/encoding/crc32c.h"
#include "io/records/records.h"

namespace headrace {
namespace internal {
namespace {

constexpr std::size_t kHeaderSize = 12;
constexpr std::size_t kFooterSize = 4;

template <typename Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  Number number = 0;
  std::memcpy(&number, bytes.data() + offset, sizeof(number));
  return number;
}

class TFRecordScanner final : public Scanner {
 public:
  TFRecordScanner(Input& input, std::int64_t number, SizeLimit limit)
      : input_(input), place_{input.offset(), number}, limit_(limit) {}

  bool scan(Chunk& chunk) override {
    const std::optional<std::uint64_t> size = next_size();
    if (!size) return false;
    limit_.check(*size, "the record");
    const std::size_t total = kHeaderSize + *size + kFooterSize;
    const std::string_view bytes = input_.peek(total);
    if (bytes.size() < total) fail_cut_short();
    Record& record = chunk.records.emplace_back(Record{place_, input_.kept() + kHeaderSize, *size});
    if (tfrecord_checksum(bytes.substr(kHeaderSize, *size)) !=
        number_at<std::uint32_t>(bytes, total - kFooterSize)) {
      record.error = std::make_exception_ptr(
          Error(Code::kDataLoss,
                absl::StrCat("the record at byte ", place_.offset, " fails its checksum")));
    }
    input_.advance(total);
    return end_record();
  }

  bool pass(Chunk& chunk) override {
    const std::optional<std::uint64_t> size = next_size();
    if (!size) return false;
    if (*size > kInt64Max / 2) fail_cut_short();
    input_.seek(place_.offset + static_cast<std::int64_t>(kHeaderSize + *size + kFooterSize));
    chunk.records.push_back({place_});
    return end_record();
  }

  Place place() const override { return place_; }

 private:
  std::optional<std::uint64_t> next_size() {
    const std::string_view header = input_.peek(kHeaderSize);
    if (header.empty()) return std::nullopt;
    if (header.size() < kHeaderSize) fail_cut_short();
    if (starts_tfrecord(header)) return number_at<std::uint64_t>(header, 0);
    if (place_.offset == 0)
      fail(Code::kDataLoss, "this is not a TFRecord file, or its start is damaged");
    fail(Code::kDataLoss, "the length at byte ", place_.offset,
         " fails its checksum, so the rest of the file cannot be read");
  }

  bool end_record() {
    place_ = {input_.offset(), place_.number + 1};
    return true;
  }

  [[noreturn]] void fail_cut_short() const {
    fail(Code::kDataLoss, "the file is cut short, in the record at byte ", place_.offset);
  }

  Input& input_;
  Place place_;
  SizeLimit limit_;
};

class TFRecordCodec final : public Codec {
 public:
  explicit TFRecordCodec(const io::ReadOptions& options) : limit_(options, SizeLimit::kForBinary) {}

  std::unique_ptr<Scanner> scanner(Input& input, std::int64_t number) const override {
    return std::make_unique<TFRecordScanner>(input, number, limit_);
  }

 private:
  SizeLimit limit_;
};

}  // namespace

std::uint32_t tfrecord_checksum(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  while (!bytes.empty()) {
    const std::size_t size = std::min<std::size_t>(bytes.size(), 1 << 30);
    crc = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())),
                      static_cast<int>(size), crc);
    bytes.remove_prefix(size);
  }
  return masked(~crc);
}

bool starts_tfrecord(std::string_view head) {
  return head.size() >= kHeaderSize &&
         tfrecord_checksum(head.substr(0, 8)) == number_at<std::uint32_t>(head, 8);
}

// The first length may happen to look like a compressed file's mark.
Compression tfrecord_compression(std::string_view head) {
  if (starts_tfrecord(head)) return Compression::kNone;
  const bool zlib = head.size() >= 2 && head[0] == 0x78 &&
                    (0x7800 + static_cast<std::uint8_t>(head[1])) % 31 == 0;
  return zlib ? Compression::kDeflate : compression_of(head);
}

}  // namespace internal

using namespace internal;

Dataset io::tfrecord(const Files& files, const ReadOptions& options) {
  return read_records("tfrecord", files, options, [&](const auto& /*paths*/) {
    return Format{.spec = TensorSpec{{}, DType::kBytes},
                  .unit = Origin::Unit::kRecord,
                  .columnar = true,
                  .costly = false,
                  .compression = tfrecord_compression,
                  .checksummed = true,
                  .codec = always(std::make_shared<TFRecordCodec>(options))};
  });
}

}  // namespace headrace
