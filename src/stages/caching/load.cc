#include "runtime/node.h"
#include "stages/caching/detail/item_file.h"
#include "stages/caching/saved_file.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kSavedMark[] = "saved dataset";
constexpr char kSaveAgain[] = "save the dataset again";

// Each leaf of a spec is stored as a vector: its dtype, and then its sizes.
std::optional<Spec> spec_in(std::string_view manifest) {
  WireReader in(manifest);
  WireReader::expect(in.string() == kSavedMark);
  if (in.at_end()) return std::nullopt;
  const Element stored = in.element();
  std::vector<TensorSpec> leaves;
  for (const Tensor& leaf : stored.tensors()) {
    const std::span numbers = leaf.values<std::int64_t>();
    WireReader::expect(!numbers.empty() && numbers[0] >= 0 &&
                       numbers[0] <= static_cast<int>(DType::kText));
    leaves.push_back({Shape(numbers.subspan(1)), static_cast<DType>(numbers[0])});
  }
  return Spec(stored.structure(), std::move(leaves));
}

class LoadCursor final : public SeekingCursor {
 public:
  LoadCursor(const std::string& path, const FileVersion& version, Context context)
      : path_(path), file_(path, kSaveAgain, version), context_(std::move(context)) {}

  bool next(Item& out) override {
    context_.throw_if_stopped();
    if (position_ == file_.size()) return false;
    in_file("load", path_, [&] { file_.read(position_, out); });
    out.key = context_.key.child(position_);
    out.from.index = position_++;
    return true;
  }

 private:
  std::int64_t size() const override { return file_.size(); }

  const std::string& path_;
  ItemFileReader file_;
  Context context_;
};

}  // namespace

std::string saved_file_in(const std::filesystem::path& folder) {
  return absolute_path(folder / "elements.cache");
}

std::string manifest_for(const std::optional<Spec>& spec) {
  WireWriter out;
  out.string(kSavedMark);
  if (!spec) return std::move(out.bytes());
  std::vector<Tensor> leaves;
  for (const TensorSpec& leaf : spec->tensors()) {
    std::vector<std::int64_t> numbers = {static_cast<int>(leaf.dtype)};
    numbers.insert(numbers.end(), leaf.shape.begin(), leaf.shape.end());
    leaves.emplace_back(numbers);
  }
  out.element({spec->structure(), std::move(leaves)});
  return std::move(out.bytes());
}

}  // namespace internal

using namespace internal;

Dataset Dataset::load(const std::filesystem::path& folder) {
  const std::string path = saved_file_in(folder);
  if (is_missing_path(path)) {
    throw Error(Code::kNotFound,
                "Headrace has saved no dataset here; one that TensorFlow saved must be saved again",
                "load", {folder});
  }
  Node node = Node::source("load");
  node.limit_access(Access::kStream);
  const FileVersion version = in_file(node.name(), path, [&] {
    ItemFileReader file(path, kSaveAgain);
    node.traits.cardinality = file.size();
    node.traits.spec = spec_in(file.manifest());
    return file.version();
  });
  node.depend_on_files({std::vector{path}, {version}, /*gives_paths=*/false});
  node.identity.digest = [glance = Glance({path}, {version})](Depth depth) {
    return depth == Depth::kGlance ? glance.hash() : 0;
  };
  return std::move(node).finish([path, version](const Node& /*self*/, const Context& context) {
    return in_file("load", path,
                   [&] { return std::make_unique<LoadCursor>(path, version, context); });
  });
}

}  // namespace headrace
