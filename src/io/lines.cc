#include "io/lines.h"

#include "io/records.h"

namespace headrace {
namespace internal {
namespace {

struct LineRules {
  static constexpr char kRecordName[] = "the line";

  Extent measure(std::string_view text) const {
    const std::size_t end = text.find('\n');
    return end == std::string_view::npos ? Extent{} : Extent{end + 1};
  }

  bool is_blank(std::string_view line) const {
    return !keeps_blanks && line.find_first_not_of(" \t") == std::string_view::npos;
  }

  bool keeps_blanks;
};

}  // namespace

Place start_of_text(Input& input) {
  const std::string_view head = input.glance(5);
  if (head.starts_with("PK\3\4"))
    fail(Code::kInvalidArgument,
         "this is a zip file; unpack it or, if it is a workbook, save it as CSV");
  if (head == "PAR1\x15")
    fail(Code::kInvalidArgument, "this is a Parquet file; read it with Dataset.from_arrow");
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
    fail(Code::kInvalidArgument, "the file is in UTF-16; save it as UTF-8");
  }
  return {head.starts_with("\xEF\xBB\xBF") ? 3 : 0, 1};
}

std::unique_ptr<Scanner> LineSyntax::scanner(Input& input, std::int64_t number) const {
  return std::make_unique<TextScanner<LineRules>>(input, number, limit_, LineRules{keeps_blanks_});
}

}  // namespace internal

using namespace internal;

Dataset io::text_lines(const Files& files, const ReadOptions& options) {
  return read_records("text_lines", files, options, [&](const auto& /*paths*/) {
    return Format{.spec = TensorSpec{{}, DType::kBytes},
                  .unit = Origin::Unit::kLine,
                  .columnar = true,
                  .costly = false,
                  .syntax = [limit = SizeLimit(options, SizeLimit::kForText)](Input& input) {
                    return std::make_shared<LineSyntax>(start_of_text(input), limit,
                                                        /*keeps_blanks=*/true);
                  }};
  });
}

}  // namespace headrace
