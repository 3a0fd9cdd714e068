#include "io/columns/names.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "io/columns/values.h"

namespace headrace::internal {
namespace {

constexpr utf8proc_int32_t kDotlessI = 0x131;

// The weight of the letters that `character` folds to. Accents and other signs have none.
std::uint64_t weight_of_character(utf8proc_int32_t character) {
  std::array<utf8proc_int32_t, 8> parts{};
  const utf8proc_ssize_t count = utf8proc_decompose_char(
      character == kDotlessI ? 'i' : character, parts.data(), std::ssize(parts),
      static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE), nullptr);
  if (count < 0 || count > std::ssize(parts)) return 0;
  std::uint64_t weight = 0;
  for (const utf8proc_int32_t part : std::span(parts).first(count)) {
    const utf8proc_category_t category = utf8proc_category(part);
    const bool is_letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
    if (is_letter) weight += static_cast<std::uint64_t>(part) * part;
  }
  return weight;
}

}  // namespace

std::string folded(std::string_view name) {
  utf8proc_uint8_t* letters = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(name.data()), std::ssize(name),
                   &letters, static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE));
  const std::unique_ptr<void, void (*)(void*)> owner(letters, std::free);
  if (size == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  // A name that is not UTF-8 is an error only if its column is read.
  if (size < 0) return std::string(name);
  const std::string text(letters, letters + size);
  // In Turkish, "İ" is the capital of "i", and "I" is that of "ı".
  return std::string(
      trimmed(absl::StrReplaceAll(text, {{"\u00A0", " "}, {"i\u0307", "i"}, {"\u0131", "i"}})));
}

bool same_name(std::string_view a, std::string_view b) {
  const auto is_ascii = [](std::string_view name) {
    return std::ranges::all_of(name, absl::ascii_isascii);
  };
  // Folding allocates, and a wide table compares every pair of its names.
  if (is_ascii(a) && is_ascii(b)) return equal_but_for_case(trimmed(a), trimmed(b));
  return folded(a) == folded(b);
}

std::uint64_t weight_of_letters(std::string_view text, std::uint64_t limit) {
  std::uint64_t weight = 0;
  while (!text.empty() && weight <= limit) {
    const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
    utf8proc_ssize_t size = 1;
    if (absl::ascii_isalnum(bytes[0])) {
      const auto letter = static_cast<unsigned char>(absl::ascii_tolower(bytes[0]));
      weight += std::uint64_t{letter} * letter;
    } else if (!absl::ascii_isascii(bytes[0])) {
      utf8proc_int32_t character = 0;
      size = utf8proc_iterate(bytes, std::ssize(text), &character);
      if (size > 0) weight += weight_of_character(character);
    }
    text.remove_prefix(size > 0 ? size : 1);
  }
  return weight;
}

NameIndex::NameIndex(std::span<const std::string> names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    exact_.emplace(names[i], i);
    folded_.emplace(folded(names[i]), i);
  }
}

std::optional<std::size_t> NameIndex::find(const std::string& name) const {
  if (const auto [first, end] = exact_.equal_range(name); first != end) return first->second;
  const std::string key = folded(name);
  if (folded_.count(key) != 1) return std::nullopt;
  return folded_.find(key)->second;
}

std::vector<std::size_t> NameIndex::equal_or_within(const std::string& name) const {
  auto [first, end] = exact_.equal_range(name);
  if (first == end) {
    first = exact_.lower_bound(name + '.');
    end = exact_.lower_bound(name + static_cast<char>('.' + 1));
  }
  std::vector<std::size_t> indices;
  for (; first != end; ++first) indices.push_back(first->second);
  return indices;
}

}  // namespace headrace::internal
