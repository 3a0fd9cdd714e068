#include "headrace/class_folders.h"
#include "headrace/image.h"

namespace headrace::image {
namespace {

// With the kinds that decode refuses, since leaving those out would lose rows unseen.
FileKind image_files() {
  return {"image",
          "images",
          {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff",
           ".pbm", ".pgm", ".ppm", ".pnm", ".avif", ".heic", ".heif", ".jp2", ".jxl"}};
}

}  // namespace

std::vector<std::string> class_names(const std::filesystem::path& directory) {
  return folder_classes(directory, image_files());
}

Dataset folder(const std::filesystem::path& directory, const FolderOptions& options) {
  return class_folders(directory, image_files(), options.classes);
}

}  // namespace headrace::image
