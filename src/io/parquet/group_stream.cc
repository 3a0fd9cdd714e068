// Reads row groups in order. Workers each decode a group ahead, up to a share of the budget. The
// rest of a larger group is decoded a batch at a time, as it is needed.
#include <algorithm>
#include <deque>

#include "io/parquet/row_groups.h"
#include "io/records/reader_share.h"
#include "io/records/records.h"
#include "runtime/scheduling/window.h"

namespace headrace::internal {
namespace {

// The limits for all the readers of one iterator.
constexpr std::int64_t kGroupBytesInAll = 256 << 20;
constexpr std::int64_t kLeastBatchBytes = 64 << 10;
constexpr std::int64_t kMostBatchBytes = 4 << 20;

// A group that is being read.
struct OpenGroup {
  // A failure stands for the rest of the group.
  void read_batch() noexcept {
    try {
      ready.push_back(reader->next());
      bytes += ready.back().bytes;
    } catch (...) {
      error = std::current_exception();
    }
  }

  bool has_more() const { return !error && !reader->ended(); }

  std::size_t index = 0;
  std::unique_ptr<GroupReader> reader;
  std::deque<DecodedBatch> ready;
  std::int64_t bytes = 0;  // That have been decoded.
  std::exception_ptr error;
};

struct GroupSlot final : Slot {
  OpenGroup group;
};

// The groups from one on.
class GroupLoader final : private SlotWork {
 public:
  GroupLoader(const GroupedFiles& files, const std::vector<RowGroup>& groups, std::size_t first,
              std::int64_t share, const Context& context)
      : files_(files),
        groups_(groups),
        next_(first),
        batch_bytes_(std::clamp(share / 4, kLeastBatchBytes, kMostBatchBytes)),
        ahead_bytes_(context.threaded ? share : 0),
        window_(*this, {Schedule::Kind::kBlocking}, context) {}

  // Requires that there is another.
  OpenGroup next() { return std::exchange(static_cast<GroupSlot&>(*window_.next()).group, {}); }

 private:
  std::unique_ptr<Slot> make_slot() const override { return std::make_unique<GroupSlot>(); }

  bool pull(Slot& slot) override {
    if (next_ == groups_.size()) return false;
    // The estimate of a row's size can be far too low for strings that repeat.
    constexpr std::int64_t kMostRows = 16 << 10;
    const RowGroup& group = groups_[next_];
    const auto rows = std::clamp<std::int64_t>(batch_bytes_ / group.file->row_bytes, 1, kMostRows);
    OpenGroup& open = static_cast<GroupSlot&>(slot).group;
    open.index = next_++;
    open.reader = std::make_unique<GroupReader>(files_, group, rows);
    slot.parts = 1;
    return true;
  }

  void fill(Slot& slot, std::int64_t /*begin*/, std::int64_t /*end*/) const noexcept override {
    OpenGroup& group = static_cast<GroupSlot&>(slot).group;
    while (group.has_more() && group.bytes < ahead_bytes_) group.read_batch();
  }

  std::size_t bytes(const Slot& slot) const override {
    const OpenGroup& group = static_cast<const GroupSlot&>(slot).group;
    return group.bytes > 0 ? group.bytes : std::min(groups_[group.index].bytes(), ahead_bytes_);
  }

  const GroupedFiles& files_;
  const std::vector<RowGroup>& groups_;
  std::size_t next_;
  const std::int64_t batch_bytes_;
  const std::int64_t ahead_bytes_;
  Window window_;  // Last, so that its threads end before anything that they use.
};

// The whole state is one position. Each row of a group that cannot be decoded is an error, so that
// the length stays true.
class GroupStreamCursor final : public SeekingCursor {
 public:
  GroupStreamCursor(const GroupedFiles& files, const Context& context)
      : files_(files),
        groups_(files.groups(files.shuffle_files ? std::optional(seed_of_file_order(context))
                                                 : std::nullopt)),
        size_(groups_.empty() ? 0 : groups_.back().first + groups_.back().rows),
        context_(context),
        share_(*context.resources) {}

  bool next(Item& out) override {
    if (position_ == size_) return false;
    const ArrowArray* batch = batch_at_position();
    out.start(context_.key, position_);
    groups_[open_.index].describe(position_, path_, out.from);
    try {
      if (batch == nullptr) std::rethrow_exception(open_.error);
      files_.columns->read(*batch, position_ - batch_start_, *context_.resources->memory,
                           out.element);
    } catch (...) {
      out.fail_in(kParquet);
    }
    ++position_;
    return true;
  }

  bool next_run(std::int64_t most, RowRun& out) override {
    if (position_ == size_ || position_ < doubtful_until_) return false;
    const ArrowArray* batch = batch_at_position();
    if (batch == nullptr) return false;
    const std::int64_t row = position_ - batch_start_;
    const ArrowColumns::Stretch rows{batch, row, std::min(most, batch->length - row)};
    out.start(context_.key, position_, rows.count);
    groups_[open_.index].describe(position_, path_, out.from);
    try {
      files_.columns->read({&rows, 1}, *context_.resources->memory, out.columns);
    } catch (const Error&) {
      doubtful_until_ = position_ + rows.count;
      return false;
    }
    position_ += rows.count;
    return true;
  }

 private:
  std::int64_t size() const override { return size_; }

  // Null if the group has failed before that row.
  const ArrowArray* batch_at_position() {
    context_.throw_if_stopped();
    const RowGroup& group = groups_[open_.index];
    if (loader_ == nullptr || position_ >= group.first + group.rows) open_group();
    while (true) {
      if (open_.ready.empty() && open_.has_more()) open_.read_batch();
      context_.throw_if_stopped();
      if (open_.ready.empty()) return nullptr;
      const ArrowArray& batch = *open_.ready.front().array;
      if (position_ < batch_start_ + batch.length) return &batch;
      batch_start_ += batch.length;
      open_.ready.pop_front();
    }
  }

  void open_group() {
    const std::size_t index = group_at(groups_, position_);
    if (loader_ == nullptr || index != open_.index + 1) {
      Context context = context_;
      context.threaded = context.threaded && share_.claim_threads();
      loader_ = nullptr;
      loader_ = std::make_unique<GroupLoader>(files_, groups_, index,
                                              share_.part_of(kGroupBytesInAll) / 2, context);
    }
    open_.ready.clear();
    open_ = loader_->next();
    batch_start_ = groups_[index].first;
    path_ = Tensor::scalar(groups_[index].file->path);
  }

  const GroupedFiles& files_;
  const std::vector<RowGroup> groups_;
  const std::int64_t size_;
  const Context context_;
  ReaderShare share_;
  std::int64_t doubtful_until_ = 0;  // The end of a run in which some row fails.
  OpenGroup open_;
  Tensor path_;                   // Of its file.
  std::int64_t batch_start_ = 0;  // The position of the first of its batches that is ready.
  std::unique_ptr<GroupLoader> loader_;
};

}  // namespace

CursorPtr open_group_stream(const GroupedFiles& files, const Context& context) {
  return std::make_unique<GroupStreamCursor>(files, context);
}

}  // namespace headrace::internal
