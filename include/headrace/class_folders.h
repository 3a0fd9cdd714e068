// Labelled files in a folder for each class. image::folder and audio::folder are made of this.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "headrace/dataset.h"

#pragma GCC visibility push(default)
namespace headrace {

struct FileKind {
  std::string field;                    // The name of the path's field, such as "image".
  std::string plural;                   // What messages call the files, such as "images".
  std::vector<std::string> extensions;  // In lower case, with the dot.
};

// The names of the folders in `directory`, sorted, without hidden ones. For a folder such as "val"
// or "test" that lacks some classes of the training folder beside it, they are that folder's.
// Throws if there are none, or if the two cannot agree.
std::vector<std::string> folder_classes(const std::filesystem::path& directory,
                                        const FileKind& kind);

// A path and an int64 "label" for each file of that kind, at any depth under each class folder, in
// sorted order. `classes` names the folders in the order of their labels, and some may be absent.
// By default they are folder_classes(), and each that is present must hold a file.
Dataset class_folders(const std::filesystem::path& directory, const FileKind& kind,
                      const std::vector<std::string>& classes = {});

}  // namespace headrace
#pragma GCC visibility pop
