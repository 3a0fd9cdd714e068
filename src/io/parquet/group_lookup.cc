// Replaces positions with their rows. A row can be had only by decoding its whole group, so the
// groups that the order is drawing from at any time must fit in memory.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "io/parquet/group_cache.h"
#include "io/parquet/row_groups.h"
#include "runtime/work.h"

namespace headrace::internal {
namespace {

constexpr std::int64_t kAlwaysAllowedBytes = 64 << 20;  // Whatever the budget.

// Past this many decodings of each group in a pass, blocks are no better than a full shuffle.
constexpr std::int64_t kMostDecodings = 8;

// What an order needs in memory at once, in estimated bytes.
struct Need {
  std::int64_t bytes;
  bool is_everything;
};

Need need_of(const std::vector<RowGroup>& groups, const std::optional<RunOrder>& order) {
  std::vector<std::int64_t> before = {0};  // The bytes before each group, and then of all.
  for (const RowGroup& group : groups)
    before.push_back(saturating_add(before.back(), group.bytes()));
  if (!order || groups.empty()) return {before.back(), true};
  const std::int64_t size = groups.back().first + groups.back().rows;
  const std::int64_t length = std::min(order->length, size);
  if (size / length / kMostDecodings > std::ssize(groups)) return {before.back(), true};
  std::int64_t largest = 0;
  for (std::int64_t first = 0; first < size; first += length) {
    const std::size_t last = group_at(groups, std::min(first + length, size) - 1);
    largest = std::max(largest, before[last + 1] - before[group_at(groups, first)]);
  }
  return {std::min(saturating_multiply(largest, order->open), before.back()), false};
}

struct Lookup {
  std::shared_ptr<const GroupedFiles> files;
  std::vector<RowGroup> groups;
  Need need;
  std::int64_t row_bytes;
};

// A run is gathered a column at a time, and the more of a column it takes, the fewer of its reads
// miss the processor's cache. Tasks of half a window at most keep to the groups that are in memory.
std::int64_t rows_for_a_task(const Lookup& lookup, bool in_runs, const Budget& budget) {
  const std::int64_t bytes = std::min<std::int64_t>(
      {in_runs ? 16 << 20 : 1 << 20, budget.limit() / 16, lookup.need.bytes / 2});
  return std::clamp<std::int64_t>(bytes / lookup.row_bytes, 1, in_runs ? 64 << 10 : 1 << 10);
}

// Where some positions are among the decoded groups.
struct FoundRows {
  FoundRows(const Lookup& lookup, std::span<const std::int64_t> positions, GroupCache& cache) {
    std::vector<std::size_t> indices;
    absl::flat_hash_map<std::size_t, std::int64_t> places;
    picks.reserve(positions.size());
    for (const std::int64_t position : positions) {
      const std::size_t index = group_at(lookup.groups, position);
      const auto [place, is_new] = places.try_emplace(index, std::ssize(indices));
      if (is_new) indices.push_back(index);
      picks.push_back({place->second, position - lookup.groups[index].first});
    }
    groups = cache.get(indices);
  }

  // Each group as one batch, or nothing if any has failed or has several.
  std::vector<const ArrowArray*> whole_batches() const {
    std::vector<const ArrowArray*> batches;
    for (const auto& group : groups) {
      if (group->error || group->batches.size() != 1) return {};
      batches.push_back(group->batches.front().array.get());
    }
    return batches;
  }

  GroupCache::Groups groups;
  std::vector<ArrowColumns::Pick> picks;  // Into those groups.
};

class LookupWork final : public Work {
 public:
  LookupWork(const Lookup& lookup, bool in_runs, const Context& context)
      : lookup_(lookup),
        in_runs_(in_runs),
        task_rows_(rows_for_a_task(lookup, in_runs, context.resources->budget)),
        memory_(*context.resources->memory),
        // The tasks in flight may straddle two windows.
        cache_(
            *lookup.files, lookup.groups,
            std::min(context.resources->budget.limit() / 2, lookup.need.bytes) + lookup.need.bytes,
            context.meter) {}

  std::int64_t rows_per_slot() const override { return in_runs_ ? 0 : task_rows_; }

  bool pull(Cursor& input, ItemSlot& slot) override {
    slot.parts = 1;
    if (!in_runs_) return true;
    slot.consumed = input.next_run(task_rows_, slot.run) ? slot.run.size() : 0;
    slot.rows.reserve(slot.consumed);  // So that fill() cannot fail.
    return slot.consumed > 0;
  }

  void fill(ItemSlot& slot, std::int64_t /*begin*/, std::int64_t /*end*/) const noexcept override {
    if (in_runs_ && gather(slot.run)) return;
    if (in_runs_) {
      slot.rows.resize(slot.run.size());
      for (std::int64_t row = 0; row < slot.run.size(); ++row)
        slot.run.read(row, kParquet, slot.rows[row]);
      slot.run.clear();
    }
    try {
      read_each(slot.rows);
    } catch (...) {
      for (Item& item : slot.rows) item.fail_in(kParquet);
    }
  }

 private:
  // Returns false, and leaves the run as it was, if any row fails.
  bool gather(RowRun& run) const noexcept {
    try {
      std::vector<std::int64_t> positions(run.size());
      std::ranges::transform(run.rows, positions.begin(), &Row::index);
      const FoundRows found(lookup_, positions, cache_);
      const std::vector<const ArrowArray*> batches = found.whole_batches();
      if (batches.empty()) return false;
      lookup_.files->columns->gather(batches, found.picks, memory_, run.columns);
    } catch (...) {
      return false;
    }
    run.table = nullptr;
    run.from.index = run.rows.front().index;
    return true;
  }

  void read_each(std::span<Item> items) const {
    std::vector<std::int64_t> positions;
    for (const Item& item : items) {
      if (!item.absent) positions.push_back(item.element.item<std::int64_t>());
    }
    const FoundRows found(lookup_, positions, cache_);
    for (std::size_t i = 0; Item & item : items) {
      if (item.absent) continue;
      const ArrowColumns::Pick pick = found.picks[i];
      const DecodedGroup& group = *found.groups[pick.batch];
      const std::int64_t position = positions[i++];
      lookup_.groups[group_at(lookup_.groups, position)].describe(position, group.path, item.from);
      try {
        read_row(group, pick.row, item.element);
      } catch (...) {
        item.fail_in(kParquet);
      }
    }
  }

  void read_row(const DecodedGroup& group, std::int64_t row, Element& out) const {
    if (group.error) std::rethrow_exception(group.error);
    auto batch = group.batches.begin();
    for (; row >= batch->array->length; ++batch) row -= batch->array->length;
    lookup_.files->columns->read(*batch->array, row, memory_, out);
  }

  const Lookup& lookup_;
  const bool in_runs_;
  const std::int64_t task_rows_;
  BlockPool& memory_;
  mutable GroupCache cache_;
};

class LookupStage final : public Stage {
 public:
  explicit LookupStage(Lookup lookup) : lookup_(std::move(lookup)) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    if (lookup_.need.bytes > std::max(context.resources->budget.limit(), kAlwaysAllowedBytes))
      refuse(context.resources->budget);
    const bool in_runs =
        context.threaded && context.borrows && node.flow.runs == Flow::Runs::kGives;
    return open_work(std::make_unique<LookupWork>(lookup_, in_runs, context),
                     {Schedule::Kind::kBlocking}, *node.input(), context);
  }

 private:
  [[noreturn]] void refuse(const Budget& budget) const {
    const std::int64_t rows = std::ranges::max(lookup_.groups, {}, &RowGroup::rows).rows;
    throw Error(
        Code::kResourceExhausted,
        absl::StrCat("this order needs ", lookup_.need.is_everything ? "all the" : "its window's",
                     " row groups in memory, which is about ",
                     divide_up(lookup_.need.bytes, std::int64_t{1} << 20),
                     " MiB, and the memory budget is ", budget.limit() >> 20,
                     " MiB; use block_shuffle(", rows,
                     ", window) with a small window, or shuffle_files and a shuffle buffer"),
        kParquet);
  }

  Lookup lookup_;
};

}  // namespace

std::shared_ptr<const Stage> group_lookup(std::shared_ptr<const GroupedFiles> files,
                                          const std::optional<RunOrder>& order) {
  std::vector<RowGroup> groups = files->groups(std::nullopt);
  const Need need = need_of(groups, order);
  const std::int64_t row_bytes =
      std::ranges::max(files->files, {}, &GroupedFile::row_bytes).row_bytes;
  return std::make_shared<LookupStage>(
      Lookup{std::move(files), std::move(groups), need, row_bytes});
}

}  // namespace headrace::internal
