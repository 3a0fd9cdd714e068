#include "io/parquet/group_cache.h"

#include "storage/errand.h"

namespace headrace::internal {

GroupCache::Groups GroupCache::get(std::span<const std::size_t> indices) {
  std::vector<std::shared_ptr<Entry>> entries;
  {
    const Lock lock(mutex_);
    for (const std::size_t index : indices) entries.push_back(entry_for(index));
    // Not before all are at the front, or one of these could go.
    for (; bytes_ > capacity_ && by_use_.size() > entries.size(); by_use_.pop_back()) {
      bytes_ -= groups_[by_use_.back()->index].bytes();
      by_index_.erase(by_use_.back()->index);
    }
    held_bytes_.set(bytes_);
  }
  // First those that no other thread is decoding.
  for (const std::shared_ptr<Entry>& entry : entries) {
    if (const std::unique_lock turn(entry->turn, std::try_to_lock); turn) decode(*entry);
  }
  Groups groups;
  for (const std::shared_ptr<Entry>& entry : entries) {
    const std::unique_lock turn = take_turn(entry->turn);
    decode(*entry);
    groups.emplace_back(entry, &entry->group);
  }
  return groups;
}

std::shared_ptr<GroupCache::Entry> GroupCache::entry_for(std::size_t index) {
  if (const auto found = by_index_.find(index); found != by_index_.end()) {
    by_use_.splice(by_use_.begin(), by_use_, found->second);
  } else {
    by_use_.emplace_front(std::make_shared<Entry>())->index = index;
    by_index_[index] = by_use_.begin();
    bytes_ += groups_[index].bytes();
  }
  return by_use_.front();
}

void GroupCache::decode(Entry& entry) const {
  if (entry.is_decoded) return;
  Errand::poll();
  const RowGroup& group = groups_[entry.index];
  entry.group.path = Tensor::scalar(group.file->path);
  try {
    for (GroupReader reader(files_, group, group.rows); !reader.ended();)
      entry.group.batches.push_back(reader.next());
  } catch (...) {
    entry.group.error = std::current_exception();
  }
  entry.is_decoded = true;
}

}  // namespace headrace::internal
