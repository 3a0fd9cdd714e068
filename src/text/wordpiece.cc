#include "text/wordpiece.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/errors.h"
#include "core/random.h"
#include "core/warnings.h"
#include "text/tokeniser.h"
#include "text/words.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kWordPiece[] = "wordpiece";
constexpr std::int64_t kLongestWord = 100;  // In characters. BERT calls a longer one unknown.

// For no id. GCC passes a std::optional through memory, which takes a tenth of the time here.
constexpr std::int64_t kNone = -1;

// Either the pieces that start a word, or those that go on with one.
class Pieces {
 public:
  void add(const std::string& piece, std::int64_t id) {
    longest_ = std::max(longest_, piece.size());
    ids_[piece] = id;
  }

  std::int64_t find(std::string_view piece) const {
    const auto found = ids_.find(absl::string_view(piece.data(), piece.size()));
    return found != ids_.end() ? found->second : kNone;
  }

  // Removes the longest piece that `word` starts with.
  std::int64_t take(std::string_view& word) const {
    for (std::size_t size = std::min(word.size(), longest_); size > 0; --size) {
      if (size < word.size() && continues_character(word[size])) continue;
      if (const std::int64_t id = find(word.substr(0, size)); id != kNone)
        return word.remove_prefix(size), id;
    }
    return kNone;
  }

 private:
  absl::flat_hash_map<std::string, std::int64_t> ids_;
  std::size_t longest_ = 0;
};

struct Vocabulary {
  explicit Vocabulary(const std::vector<std::string>& tokens) {
    for (std::int64_t id = 0; const std::string& token : tokens) {
      if (token.starts_with("##")) later.add(token.substr(2), id);
      first.add(token, id++);
      hash = stable_hash(token, hash);
    }
  }

  std::int64_t required(std::string_view token, std::string_view advice) const {
    if (const std::int64_t id = first.find(token); id != kNone) return id;
    fail(Code::kInvalidArgument, "the vocabulary has no line ", token, "; ", advice);
  }

  Pieces first;
  Pieces later;
  std::uint64_t hash = 0;
};

class WordPiece final : public Tokeniser {
 public:
  WordPiece(Vocabulary vocabulary, std::int64_t unknown, bool lowercase, const Frame& frame)
      : Tokeniser(kWordPiece, vocabulary.hash + (lowercase ? 1 : 0), frame),
        vocabulary_(std::move(vocabulary)),
        unknown_(unknown),
        lowercase_(lowercase) {}

 private:
  void encode(std::string_view text, std::size_t enough,
              std::vector<std::int64_t>& ids) const override {
    const auto add_words = [&](std::string_view part) {
      each_word(part, lowercase_,
                [&](std::string_view word) { return add_word(word, ids), ids.size() < enough; });
    };
    // A special token in the text stands for itself.
    for (std::size_t at = 0; (at = text.find('[', at)) != std::string_view::npos;) {
      const std::string_view token = special_token_at(text.substr(at));
      const std::int64_t id = token.empty() ? kNone : vocabulary_.first.find(token);
      if (id == kNone) {
        ++at;
        continue;
      }
      add_words(text.substr(0, at));
      ids.push_back(id);
      text.remove_prefix(std::exchange(at, 0) + token.size());
    }
    add_words(text);
  }

  static std::string_view special_token_at(std::string_view text) {
    for (const std::string_view token : {"[CLS]", "[MASK]", "[PAD]", "[SEP]", "[UNK]"}) {
      if (text.starts_with(token)) return token;
    }
    return {};
  }

  void add_word(std::string_view word, std::vector<std::int64_t>& ids) const {
    const std::size_t start = ids.size();
    if (std::ssize(word) <= kLongestWord ||
        std::ssize(word) - std::ranges::count_if(word, continues_character) <= kLongestWord) {
      for (auto id = vocabulary_.first.take(word); id != kNone; id = vocabulary_.later.take(word))
        ids.push_back(id);
    }
    if (word.empty()) return;
    ids.resize(start);
    ids.push_back(unknown_);
  }

  Vocabulary vocabulary_;
  std::int64_t unknown_;
  bool lowercase_;
};

}  // namespace

std::vector<std::string> read_vocabulary(const std::filesystem::path& path) {
  const std::string contents = in_file(kWordPiece, path, [&] { return read_model_file(path); });
  const absl::string_view lines =
      absl::StripTrailingAsciiWhitespace(absl::StripPrefix(contents, "\xEF\xBB\xBF"));
  std::vector<std::string> tokens = absl::StrSplit(lines, '\n');
  for (std::string& token : tokens) absl::StripAsciiWhitespace(&token);
  if (const auto blank = std::ranges::find(tokens, "");
      blank != tokens.end() && tokens.size() > 1) {
    warn(absl::StrCat(kWordPiece, ": line ", blank - tokens.begin() + 1, " of ", path.string(),
                      " is blank, and takes an id as any line does; if the model does not expect "
                      "that, remove it"));
  }
  return tokens;
}

Op wordpiece_of(const std::vector<std::string>& tokens, const text::WordPieceOptions& options) {
  Vocabulary vocabulary(tokens);
  const std::int64_t unknown =
      vocabulary.required("[UNK]", "expected UTF-8 text with one token on each line");
  Frame frame{.max_length = options.max_length};
  if (options.add_special_tokens) {
    frame.first = vocabulary.required("[CLS]", "set add_special_tokens to false");
    frame.last = vocabulary.required("[SEP]", "set add_special_tokens to false");
  }
  return Op(std::make_shared<WordPiece>(std::move(vocabulary), unknown, options.lowercase, frame));
}

}  // namespace internal

using namespace internal;

Op text::wordpiece(const std::filesystem::path& vocab_file, const WordPieceOptions& options) {
  return in_file(kWordPiece, vocab_file,
                 [&] { return wordpiece_of(read_vocabulary(vocab_file), options); });
}

}  // namespace headrace
