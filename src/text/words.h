// BERT's normalisation of text, and its division into words.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"

namespace headrace::internal {

// Calls `visit` with each word until that returns false. Control characters vanish, and a mark of
// punctuation or a Chinese character is a word by itself. Throws unless `text` is UTF-8.
void each_word(std::string_view text, bool lowercase,
               absl::FunctionRef<bool(std::string_view)> visit);

// Whether `byte` is not the first of its character.
inline bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

}  // namespace headrace::internal
