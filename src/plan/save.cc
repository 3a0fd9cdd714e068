#include "runtime/node.h"
#include "stages/caching/detail/item_file.h"
#include "stages/caching/saved_file.h"

namespace headrace {

using namespace internal;

void Dataset::save(const std::filesystem::path& folder) const {
  const Node& node = *Node::of(*this);
  require(!node.traits.endless, "save", "the dataset never ends; put take() before this");
  require(!node.traits.placement, "save", "this runs on the host, so put it before to_device");
  const std::string path = saved_file_in(folder);
  const auto at_file = [&](const auto& body) { return in_file("save", path, body); };
  ItemFileWriter writer = at_file([&] {
    make_folder(folder);
    std::unique_ptr<WritableFile> file = create_file(path);
    if (file == nullptr) fail(Code::kUnavailable, "others are saving a dataset here");
    return ItemFileWriter(std::move(file), 0);
  });
  Iterator elements = iterator(0);
  for (Item item; elements.next(item.element);) at_file([&] { writer.add(item); });
  InterruptScope::poll();  // An interruption can pass for the end.
  at_file([&] { writer.commit(manifest_for(node.traits.spec)); });
}

}  // namespace headrace
