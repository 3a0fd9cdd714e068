// Tokenisers for Dataset::map. They need the target headrace::text. Each turns one UTF-8 string
// into an int64 vector.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "headrace/operation.h"

#pragma GCC visibility push(default)
namespace headrace::text {

struct WordPieceOptions {
  bool lowercase = true;           // It also strips accents, as the uncased models expect.
  bool add_special_tokens = true;  // [CLS] before the text, and [SEP] after it.

  // Cuts the text short, so that there are at most this many ids in all.
  std::optional<std::int64_t> max_length{};
};

// BERT's tokeniser. `vocab_file` has a token on each line, and an id is a line's number from 0.
Op wordpiece(const std::filesystem::path& vocab_file, const WordPieceOptions& options = {});

struct SentencePieceOptions {
  bool add_bos = false;
  bool add_eos = false;
  std::optional<std::int64_t> max_length{};  // As above.
};

Op sentencepiece(const std::filesystem::path& model_file, const SentencePieceOptions& options = {});

}  // namespace headrace::text
#pragma GCC visibility pop
