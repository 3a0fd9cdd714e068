#include "text/words.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "absl/strings/ascii.h"
#include "core/errors.h"

namespace headrace::internal {
namespace {

using Character = utf8proc_int32_t;

// These are the ranges of Hugging Face's tokenizers, which leave out U+2B820 to U+2B91F.
bool is_chinese(Character character) {
  constexpr std::pair<Character, Character> kRanges[] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
      {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(kRanges, [&](const auto& range) {
    return character >= range.first && character <= range.second;
  });
}

class Splitter {
 public:
  Splitter(bool lowercase, absl::FunctionRef<bool(std::string_view)> visit)
      : lowercase_(lowercase), visit_(visit) {}

  bool wanted() const { return wanted_; }

  // Takes the letters and digits that `text` starts with. Most are a whole word as they stand.
  void take_plain(std::string_view& text) {
    std::size_t size = 0;
    bool capitals = false;
    for (; size < text.size() && absl::ascii_isalnum(text[size]); ++size)
      capitals |= absl::ascii_isupper(text[size]);
    const std::string_view plain = text.substr(0, size);
    text.remove_prefix(size);
    const bool ends = text.empty() || text[0] == ' ' || absl::ascii_ispunct(text[0]);
    if (ends && word_.empty() && !(capitals && lowercase_)) {
      wanted_ = visit_(plain);
    } else {
      for (const char letter : plain) add_ascii(letter);
    }
    if (text.starts_with(' ')) {
      end_word();
      text.remove_prefix(1);
    }
  }

  void add_ascii(char letter) {
    if (absl::ascii_isalnum(letter)) {
      word_ += lowercase_ ? absl::ascii_tolower(letter) : letter;
    } else if (absl::ascii_ispunct(letter)) {
      add_alone(letter);
    } else if (letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r') {
      end_word();
    }
  }

  void add_other(Character character) {
    const utf8proc_category_t category = utf8proc_category(character);
    if (character == 0xFFFD || category >= UTF8PROC_CATEGORY_CC)
      return;  // Control, format, private.
    if (category >= UTF8PROC_CATEGORY_ZS) return end_word();
    if (!lowercase_) return add_normalised(character);
    std::array<Character, 8> parts{};
    const auto count =
        utf8proc_decompose_char(character, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    for (const Character part : std::span(parts).first(count)) {
      if (utf8proc_category(part) != UTF8PROC_CATEGORY_MN) add_normalised(utf8proc_tolower(part));
    }
  }

  void end_word() {
    if (wanted_ && !word_.empty()) wanted_ = visit_(word_);
    word_.clear();
  }

 private:
  void add_normalised(Character character) {
    if (character < 0x80) return add_ascii(static_cast<char>(character));
    const utf8proc_category_t category = utf8proc_category(character);
    const bool punctuation = category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
    if (punctuation || is_chinese(character)) return add_alone(character);
    append(character);
  }

  void add_alone(Character character) {
    end_word();
    append(character);
    end_word();
  }

  void append(Character character) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    word_.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(character, bytes.data()));
  }

  bool lowercase_;
  absl::FunctionRef<bool(std::string_view)> visit_;
  std::string word_;
  bool wanted_ = true;
};

}  // namespace

void each_word(std::string_view text, bool lowercase,
               absl::FunctionRef<bool(std::string_view)> visit) {
  Splitter splitter(lowercase, visit);
  while (!text.empty() && splitter.wanted()) {
    if (absl::ascii_isalnum(text.front())) {
      splitter.take_plain(text);
      continue;
    }
    if (absl::ascii_isascii(text.front())) {
      splitter.add_ascii(text.front());
      text.remove_prefix(1);
      continue;
    }
    Character character = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &character);
    if (size < 0) fail(Code::kInvalidArgument, "the text is not UTF-8; save its file as that");
    splitter.add_other(character);
    text.remove_prefix(size);
  }
  splitter.end_word();
}

}  // namespace headrace::internal
