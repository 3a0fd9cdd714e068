#include "headrace/audio.h"
#include "headrace/class_folders.h"

namespace headrace::audio {
namespace {

// With the kinds that decode refuses, since leaving those out would lose rows unseen.
FileKind audio_files() {
  return {"audio",
          "audio files",
          {".wav", ".wave", ".rf64", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aac", ".m4a",
           ".aif", ".aiff", ".au", ".caf", ".sph", ".wma", ".amr", ".webm"}};
}

}  // namespace

std::vector<std::string> class_names(const std::filesystem::path& directory) {
  return folder_classes(directory, audio_files());
}

Dataset folder(const std::filesystem::path& directory, const FolderOptions& options) {
  return class_folders(directory, audio_files(), options.classes);
}

}  // namespace headrace::audio
