#include "tools/inspect/audio_report.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/errors.h"
#include "headrace/audio.h"
#include "io/detect.h"
#include "storage/file.h"
#include "tools/inspect/report.h"

namespace headrace::inspect {
namespace {

using namespace internal;

std::string first_bytes(const std::string& path, std::int64_t most) {
  const File file(path);
  std::string bytes(std::min(most, file.size()), '\0');
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace

bool is_audio(const std::string& path, const Settings& settings) {
  if (!settings.type.empty() || settings.token_dtype) return settings.type == "audio";
  for (const char* extension : {".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a"}) {
    if (absl::EndsWithIgnoreCase(path, extension)) return true;
  }
  // A record's length, or a tar member's name, could spell the mark of an audio file.
  return in_file({}, path, [&] {
    return detect_format(path).empty() && audio::starts_as_audio(first_bytes(path, 12));
  });
}

std::string audio_report(const std::string& path) {
  const audio::FileInfo info =
      in_file({}, path, [&] { return audio::describe(first_bytes(path, INT64_MAX)); });
  return absl::StrFormat("%s: %s, %d Hz, %d channel%s, %d samples (%.3f s)\n", printable(path),
                         info.format, info.sample_rate, info.channels,
                         info.channels == 1 ? "" : "s", info.samples,
                         static_cast<double>(info.samples) / static_cast<double>(info.sample_rate));
}

}  // namespace headrace::inspect
