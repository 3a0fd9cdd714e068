#include <algorithm>
#include <array>

#include "io/records/records.h"
#include "io/tfrecord/tfrecord.h"

namespace headrace {
namespace internal {
namespace {

struct FixedLayout {
  std::size_t header;
  std::size_t record;
  std::size_t footer;
};

class FixedLengthScanner final : public Scanner {
 public:
  FixedLengthScanner(Input& input, std::int64_t number, const FixedLayout& layout)
      : input_(input), place_{input.offset(), number}, layout_(layout) {}

  bool scan(Chunk& chunk) override {
    const std::size_t left = input_.peek(layout_.record + layout_.footer).size();
    if (left == layout_.footer) return false;
    if (left < layout_.record + layout_.footer) {
      fail(Code::kDataLoss, "the file ends within the record at byte ", place_.offset,
           "; it is cut short, or record_bytes, header_bytes or footer_bytes is wrong");
    }
    chunk.records.push_back({place_, input_.kept(), layout_.record});
    input_.advance(layout_.record);
    place_ = {input_.offset(), place_.number + 1};
    return true;
  }

  Place place() const override { return place_; }

 private:
  Input& input_;
  Place place_;
  FixedLayout layout_;
};

class FixedLengthCodec final : public Codec {
 public:
  explicit FixedLengthCodec(const FixedLayout& layout) : layout_(layout) {}

  Place start() const override { return {static_cast<std::int64_t>(layout_.header), 0}; }

  std::unique_ptr<Scanner> scanner(Input& input, std::int64_t number) const override {
    return std::make_unique<FixedLengthScanner>(input, number, layout_);
  }

 private:
  FixedLayout layout_;
};

bool is_named_as_compressed(std::string_view path) {
  constexpr std::array<std::string_view, 4> kEndings = {".gz", ".zst", ".xz", ".bz2"};
  return std::ranges::any_of(kEndings, [&](std::string_view end) { return path.ends_with(end); });
}

Compression never_compressed(std::string_view /*head*/) { return Compression::kNone; }

}  // namespace
}  // namespace internal

using namespace internal;

Dataset io::fixed_length_records(const Files& files, std::int64_t record_bytes,
                                 const FixedLengthOptions& options) {
  constexpr char kName[] = "fixed_length_records";
  require(record_bytes >= 1 && options.header_bytes >= 0 && options.footer_bytes >= 0, kName,
          "record_bytes must be at least 1, and header_bytes and footer_bytes at least 0");
  return read_records(kName, files, options.read, [&](const std::vector<std::string>& paths) {
    const SizeLimit limit(options.read, SizeLimit::kForBinary);
    limit.check(record_bytes, "the record");
    limit.check(options.footer_bytes, "the footer");
    const FixedLayout layout{static_cast<std::size_t>(options.header_bytes),
                             static_cast<std::size_t>(record_bytes),
                             static_cast<std::size_t>(options.footer_bytes)};
    const bool compressed = options.compressed.value_or(is_named_as_compressed(paths.front()));
    for (const std::string& path : paths) {
      require(options.compressed || is_named_as_compressed(path) == compressed, kName,
              "only some of the files are named as compressed ones; read each kind by itself");
    }
    const std::string settings = absl::StrCat(layout.header, " ", layout.record, " ", layout.footer,
                                              compressed ? " compressed" : "");
    return Format{.identity = settings,
                  .scanning = settings,
                  .spec = TensorSpec{{}, DType::kBytes},
                  .unit = Origin::Unit::kRecord,
                  .columnar = true,
                  .costly = false,
                  .compression = compressed ? tfrecord_compression : never_compressed,
                  .codec = always(std::make_shared<FixedLengthCodec>(layout))};
  });
}

}  // namespace headrace
