// Telling text from other bytes.
#pragma once

#include <string_view>

namespace headrace::internal {

bool is_utf8(std::string_view bytes);

// Throws an Error that shows the start of `bytes`, unless they are UTF-8.
void check_utf8(std::string_view bytes);

}  // namespace headrace::internal
