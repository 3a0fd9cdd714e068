#include "io/records/unpacking/encoding.h"

#include <iconv.h>
#include <simdjson.h>

#include <cerrno>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "core/errors.h"

namespace headrace::internal {
namespace {

using Iconv = std::unique_ptr<void, int (*)(iconv_t)>;

// Null if there is no such encoding.
Iconv open_iconv(const std::string& name) {
  iconv_t handle = iconv_open("UTF-8", name.c_str());
  return {reinterpret_cast<std::intptr_t>(handle) == -1 ? nullptr : handle, iconv_close};
}

// Pairs of what the encoding makes of the bytes for `\` and `~`, and those characters, where they
// differ. The system's Shift JIS gives a yen sign and an overline, which nobody's files mean.
using Replacements = std::vector<std::pair<std::string, std::string>>;
Replacements ascii_lookalikes(const std::string& name) {
  Replacements found;
  for (const auto& [sign, ascii] : {std::pair("\u00A5", '\\'), {"\u20A9", '\\'}, {"\u203E", '~'}}) {
    char byte = ascii;
    char converted[8];
    char* in = &byte;
    char* out = converted;
    std::size_t in_left = 1;
    std::size_t room = sizeof(converted);
    if (const Iconv probe = open_iconv(name)) iconv(probe.get(), &in, &in_left, &out, &room);
    if (std::string_view(converted, out) == sign) found.emplace_back(sign, std::string(1, ascii));
  }
  return found;
}

class ConvertedContents final : public Contents {
 public:
  ConvertedContents(std::unique_ptr<Contents> source, std::string name)
      : source_(std::move(source)), name_(std::move(name)), iconv_(open_iconv(name_)) {
    if (iconv_ == nullptr) fail_system(errno, "cannot convert from " + name_);
  }

  std::size_t read(std::span<char> out) override {
    while (ready_.empty() && !ended_) convert_block();
    const std::size_t count = ready_.copy(out.data(), out.size());
    ready_.remove_prefix(count);
    return count;
  }

 private:
  static constexpr std::size_t kBlockSize = 64 << 10;

  void convert_block() {
    if (invalid_) {
      fail(Code::kInvalidArgument, "byte ", offset_, " is not valid in ", name_,
           ", so the rest cannot be read; give the file's own encoding=");
    }
    const std::size_t held = unconverted_.size();
    unconverted_.resize(held + kBlockSize);
    unconverted_.resize(held + source_->read({&unconverted_[held], kBlockSize}));
    if (offset_ == 0 && unconverted_.starts_with("\xEF\xBB\xBF"))
      fail(Code::kInvalidArgument, "the file starts with the mark of UTF-8; leave out encoding=");
    ended_ = unconverted_.empty();

    char* in = unconverted_.data();
    std::size_t in_left = unconverted_.size();
    converted_.resize(4 * in_left + 16);
    char* out = converted_.data();
    std::size_t room = converted_.size();
    // With no input, it gives a letter that it has held back in case an accent followed.
    const bool stopped = iconv(iconv_.get(), ended_ ? nullptr : &in, &in_left, &out, &room) ==
                         static_cast<std::size_t>(-1);
    const bool ends_within_a_letter = unconverted_.size() == held && errno == EINVAL;
    invalid_ = stopped && (errno == EILSEQ || ends_within_a_letter);
    offset_ += unconverted_.size() - in_left;
    unconverted_.erase(0, unconverted_.size() - in_left);
    converted_.resize(out - converted_.data());
    if (!lookalikes_.empty()) absl::StrReplaceAll(lookalikes_, &converted_);
    ready_ = converted_;
  }

  std::unique_ptr<Contents> source_;
  std::string name_;
  Iconv iconv_;
  Replacements lookalikes_ = ascii_lookalikes(name_);
  std::string unconverted_;
  std::size_t offset_ = 0;  // Of that, in the source.
  std::string converted_;
  std::string_view ready_;  // The rest of that.
  bool invalid_ = false;    // Whether a bad byte comes next.
  bool ended_ = false;
};

}  // namespace

std::string iconv_name(const std::string& encoding) {
  const std::string given = absl::AsciiStrToLower(encoding);
  const std::string bare = absl::StrReplaceAll(given, {{"-", ""}, {"_", ""}, {" ", ""}});
  if (bare == "utf8" || bare == "utf8sig") return "";
  for (const std::string& name : {bare, given, absl::StrReplaceAll(given, {{"_", "-"}})}) {
    // To iconv, no name means the locale's, and a slash starts a request to drop letters.
    if (!name.empty() && name.find('/') == std::string::npos && open_iconv(name) != nullptr)
      return name;
  }
  fail(Code::kInvalidArgument, "there is no encoding \"", absl::CEscape(encoding),
       "\"; `iconv -l` lists them");
}

std::unique_ptr<Contents> as_utf8(std::unique_ptr<Contents> contents, const std::string& name) {
  if (name.empty()) return contents;
  return std::make_unique<ConvertedContents>(std::move(contents), name);
}

bool is_bulk_utf8(std::string_view bytes) {
  return simdjson::validate_utf8(bytes.data(), bytes.size());
}

void check_text(std::string_view text) {
  if (is_bulk_utf8(text)) return;
  fail(Code::kInvalidArgument, "\"", absl::CEscape(std::string(text.substr(0, 60))),
       "\" is not UTF-8; name the file's encoding, as in encoding=\"cp1252\"");
}

}  // namespace headrace::internal
