// The rule by which two spellings name the same column.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::internal {

// `name` in a form that is the same for any letter case, in any alphabet, for either way of writing
// an accent, and for ordinary and no-break spaces. Spaces around it are dropped.
std::string folded(std::string_view name);

// Whether two names are equal once they are folded.
bool same_name(std::string_view a, std::string_view b);

// A sum over the letters and digits of `text`, which folding and reordering them do not change. It
// allocates nothing, so it cheaply shows that most texts are not a given list of names. Summing
// stops once `limit` is passed, so a limit of 0 weighs the first letter or digit alone.
std::uint64_t weight_of_letters(std::string_view text,
                                std::uint64_t limit = std::numeric_limits<std::uint64_t>::max());

// Finds names in a list, in logarithmic time.
class NameIndex {
 public:
  explicit NameIndex(std::span<const std::string> names);

  // The index of the first name that is `name`, or else of the only one that is so but for case.
  std::optional<std::size_t> find(const std::string& name) const;

  // The indices of the names that are `name`, or else of those that are within it, as "a.b" is in
  // "a".
  std::vector<std::size_t> equal_or_within(const std::string& name) const;

 private:
  std::multimap<std::string, std::size_t> exact_;
  std::multimap<std::string, std::size_t> folded_;
};

}  // namespace headrace::internal
