// The contents of data files, made without the library's own code.
#pragma once

#include <utility>

#include "tests/support/helpers.h"

namespace headrace::testing {

using Members = std::vector<std::pair<std::string, std::string>>;

std::string tfrecord_file(const Strings& records);
std::string tar_file(const Members& members);
std::string gzipped(std::string_view bytes);

// As in npy_file("<i2", "(2, 3)", values).
std::string npy_file(const std::string& type, const std::string& shape, std::string_view values,
                     bool fortran_order = false);

// Each element as "a=1 b=[0.5 2]", with the fields of a dict by name, or "error: " and the message.
Strings rows(const Dataset& dataset);

// Matches the row of an error whose message has all of `parts`.
template <typename... Parts>
auto error_with(const Parts&... parts) {
  return ::testing::AllOf(::testing::StartsWith("error: "), ::testing::HasSubstr(parts)...);
}

}  // namespace headrace::testing
