// A FileSystem of one's own: "builtin://" has files that are compiled into the program.
#include <headrace/headrace.h>

#include <iostream>
#include <map>

namespace hr = headrace;

namespace {

constexpr std::string_view kRoot = "builtin://";
const std::map<std::string, std::string_view, std::less<>> kFiles = {
    {"north.csv", "town,people\nOslo,709\nBergen,291\n"},
    {"south.csv", "town,people\nRome,2755\n"}};

// The files never change, so their sizes are versions enough.
hr::FileVersion version_of(std::string_view contents) { return {.size = std::ssize(contents)}; }

class BuiltinFile final : public hr::ReadableFile {
 public:
  explicit BuiltinFile(std::string_view contents)
      : ReadableFile(version_of(contents)), contents_(contents) {}

  std::size_t read(std::int64_t offset, std::span<std::byte> out) const override {
    if (offset >= std::ssize(contents_)) return 0;
    return contents_.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
  }

 private:
  std::string_view contents_;
};

class BuiltinFiles final : public hr::FileSystem {
 public:
  hr::FileStatus status(const std::string& path) const override {
    if (path == kRoot) return {hr::FileStatus::Kind::kFolder};
    const auto file = kFiles.find(path.substr(kRoot.size()));
    if (file == kFiles.end()) return {};
    return {hr::FileStatus::Kind::kFile, version_of(file->second)};
  }

  std::vector<hr::FolderEntry> list(const std::string& folder) const override {
    if (folder != kRoot) throw hr::Error(hr::Code::kNotFound, "there is no such folder");
    std::vector<hr::FolderEntry> entries;
    entries.reserve(kFiles.size());
    for (const auto& [name, contents] : kFiles)
      entries.push_back({.name = name, .version = version_of(contents)});
    return entries;
  }

  std::unique_ptr<hr::ReadableFile> open(const std::string& path) const override {
    const auto file = kFiles.find(path.substr(kRoot.size()));
    if (file == kFiles.end()) throw hr::Error(hr::Code::kNotFound, "there is no such file");
    return std::make_unique<BuiltinFile>(file->second);
  }

  std::unique_ptr<hr::WritableFile> create(const std::string& /*path*/) override {
    throw hr::Error(hr::Code::kPermissionDenied, "these files can only be read");
  }
};

}  // namespace

int main() {
  hr::register_file_system("builtin", std::make_shared<BuiltinFiles>());
  for (const hr::Element& row : hr::io::csv("builtin://*.csv"))
    std::cout << row["town"].item<std::string_view>() << ' ' << row["people"].item<std::int64_t>()
              << '\n';
}
