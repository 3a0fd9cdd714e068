#include "io/records/lines.h"

#include <algorithm>
#include <array>

#include "core/tensors.h"
#include "io/records/records.h"
#include "io/records/unpacking/archive.h"
#include "io/records/unpacking/encoding.h"

namespace headrace {
namespace internal {
namespace {

struct LineRules {
  static constexpr char kRecordName[] = "the line";

  Extent measure(std::string_view text) const {
    const std::size_t end = text.find(newline);
    return end == std::string_view::npos ? Extent{} : Extent{end + 1};
  }

  bool is_blank(std::string_view line) const {
    return !keeps_blanks && line.find_first_not_of(" \t") == std::string_view::npos;
  }

  static std::exception_ptr error_of(std::string_view /*line*/) { return nullptr; }

  char newline;
  bool keeps_blanks;
};

// A carriage return ends the lines only of a file that has no other ending.
char newline_at_start(Input& input) {
  constexpr std::size_t kFurthest = 4 << 20;
  for (std::size_t size = 4 << 10;; size *= 4) {
    const std::string_view head = input.glance(size);
    if (head.find('\n') != std::string_view::npos) return '\n';
    if (head.size() < size || size >= kFurthest)
      return head.find('\r') != std::string_view::npos ? '\r' : '\n';
  }
}

// "le" or "be" if a quarter of the pairs of bytes have a zero on one side and few on the other, as
// ASCII characters do in UTF-16. Otherwise null.
const char* unmarked_utf16_order(std::string_view head) {
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i + 1 < head.size(); i += 2) {
    if ((head[i] == 0) != (head[i + 1] == 0)) ++zeros[head[i] == 0 ? 0 : 1];
  }
  const auto [fewer, more] = std::ranges::minmax(zeros);
  if (more < 2 || more < head.size() / 8 || fewer > more / 8) return nullptr;
  return more == zeros[0] ? "be" : "le";
}

class TextLineCodec final : public LineCodec {
 public:
  TextLineCodec(Input& input, SizeLimit limit) : LineCodec(input, limit, /*keeps_blanks=*/true) {}

  void decode(Chunk& chunk, BlockPool& memory) const override {
    LineCodec::decode(chunk, memory);
    chunk.columns = Tensors::as(DType::kText, chunk.columns.tensor());
    if (is_bulk_utf8(text_of(chunk.bytes))) return;
    for (Record& record : chunk.records) {
      try {
        check_text(chunk.text(record));
      } catch (const Error&) {
        record.error = std::current_exception();
      }
    }
  }
};

// Text may have a stray NUL or a stray bad byte, but not both at its very start.
bool starts_binary(std::string_view head) {
  constexpr std::size_t kJudgedBytes = 32;
  head = head.substr(0, kJudgedBytes);
  if (std::ranges::count(head, '\0') == kJudgedBytes) return true;
  while (!head.empty() && (head.back() & 0x80) != 0) head.remove_suffix(1);  // Part of a letter.
  return head.find('\0') != std::string_view::npos && !is_bulk_utf8(head);
}

}  // namespace

LineCodec::LineCodec(Input& input, SizeLimit limit, bool keeps_blanks)
    : start_(start_of_text(input)),
      newline_(newline_at_start(input)),
      limit_(limit),
      keeps_blanks_(keeps_blanks) {}

Place start_of_text(Input& input) {
  const std::string_view head = input.glance(512);
  if (starts_tar(head))
    fail(Code::kInvalidArgument, "this is a tar file; unpack it, or read it with io.webdataset");
  if (head.starts_with("PK\3\4"))
    fail(Code::kInvalidArgument,
         "this is a zip file; unpack it or, if it is a workbook, save it as CSV");
  if (head.starts_with("PAR1\x15"))
    fail(Code::kInvalidArgument, "this is a Parquet file; read it with io.parquet");
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
    fail(Code::kInvalidArgument,
         "the file is in UTF-16; give encoding=\"utf-16\", or save it as UTF-8");
  }
  if (const char* order = unmarked_utf16_order(head)) {
    fail(Code::kInvalidArgument, "the file seems to be in UTF-16; give encoding=\"utf-16-", order,
         "\", or save it as UTF-8");
  }
  if (starts_binary(head)) {
    fail(Code::kDataLoss,
         "the file starts with zeros or binary data, not text; if it is compressed, it is damaged");
  }
  return {head.starts_with("\xEF\xBB\xBF") ? 3 : 0, 1};
}

std::unique_ptr<Scanner> LineCodec::scanner(Input& input, std::int64_t number) const {
  return std::make_unique<TextScanner<LineRules>>(input, number, limit_,
                                                  LineRules{newline_, keeps_blanks_});
}

}  // namespace internal

using namespace internal;

Dataset io::text_lines(const Files& files, const ReadOptions& options) {
  return text_lines(files, options, "utf-8");
}

Dataset io::text_lines(const Files& files, const ReadOptions& options,
                       const std::string& encoding) {
  return read_records("text_lines", files, options, [&](const auto& /*paths*/) {
    const std::string name = iconv_name(encoding);
    return Format{.identity = name,
                  .spec = TensorSpec{{}, DType::kText},
                  .unit = Origin::Unit::kLine,
                  .columnar = true,
                  .costly = false,
                  .encoding = name,
                  .codec = [limit = SizeLimit(options, SizeLimit::kForText)](Input& input) {
                    return std::make_shared<TextLineCodec>(input, limit);
                  }};
  });
}

}  // namespace headrace
