// What the formats of text share.
#pragma once

#include <algorithm>

#include "core/errors.h"
#include "io/records/format.h"

namespace headrace::internal {

// Where the text starts, after any byte-order mark. Throws for UTF-16, and for files that are
// often mistaken for text.
Place start_of_text(Input& input);

inline std::string_view without_line_end(std::string_view line) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

// Each line is a record.
class LineCodec : public Codec {
 public:
  // Looks at the start of `input`, to see how its lines end.
  LineCodec(Input& input, SizeLimit limit, bool keeps_blanks);

  Place start() const final { return start_; }
  std::unique_ptr<Scanner> scanner(Input& input, std::int64_t number) const final;

 private:
  Place start_;
  char newline_;
  SizeLimit limit_;
  bool keeps_blanks_;
};

// How far a record of text reaches.
struct Extent {
  std::size_t size = std::string_view::npos;  // With its line ending, if the text has one.
  std::int64_t lines = 1;
  bool in_quotes = false;  // Whether the text ends inside a quoted cell.
};

// Scans the records of a text file, which `Rules` tell apart:
//
//   Extent measure(std::string_view text) const;  // Of the first record.
//   bool is_blank(std::string_view record) const;
//   // Null for a sound record. Throws to end the file at this record.
//   std::exception_ptr error_of(std::string_view record) const;
template <typename Rules>
class TextScanner final : public Scanner {
 public:
  TextScanner(Input& input, std::int64_t line, SizeLimit limit, Rules rules)
      : input_(input), place_{input.offset(), line}, limit_(limit), rules_(rules) {}

  bool scan(Chunk& chunk) override {
    while (true) {
      const auto [size, lines] = measure_next();
      if (size == 0) return false;
      const std::string_view text = without_line_end(input_.buffered().substr(0, size));
      limit_.check(text.size(), Rules::kRecordName);
      const bool blank = rules_.is_blank(text);
      if (!blank)
        chunk.records.push_back({place_, input_.kept(), text.size(), rules_.error_of(text)});
      input_.advance(size);
      place_ = {input_.offset(), place_.number + lines};
      if (!blank) return true;
      if (input_.kept() < Input::kBlockSize) continue;
      // Any number of blank lines may follow, and must not pile up behind the chunk.
      if (!chunk.records.empty()) return true;
      input_.cut();
    }
  }

  Place place() const override { return place_; }

 private:
  std::pair<std::size_t, std::int64_t> measure_next() {
    std::string_view text = input_.peek(1);
    while (true) {
      const auto extent = rules_.measure(text);
      if (extent.size != std::string_view::npos) return {extent.size, extent.lines};
      const std::size_t seen = text.size();
      limit_.check(without_line_end(text).size(),
                   extent.in_quotes ? "a quoted cell" : Rules::kRecordName);
      input_.glance(std::min(2 * seen, limit_.bytes() + 2));  // So that measuring stays linear.
      text = input_.peek(seen + 1);
      if (text.size() > seen) continue;
      if (!extent.in_quotes) return {seen, extent.lines};
      fail(Code::kDataLoss,
           "a quotation mark opens a cell, and none closes it; if the file does not quote its "
           "cells, set quotes = false");
    }
  }

  Input& input_;
  Place place_;
  SizeLimit limit_;
  Rules rules_;
};

}  // namespace headrace::internal
