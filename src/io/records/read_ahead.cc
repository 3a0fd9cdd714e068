#include "io/records/read_ahead.h"

#include <algorithm>
#include <optional>

#include "core/arithmetic.h"
#include "core/system/mutex.h"
#include "core/system/process.h"
#include "runtime/scheduling/window.h"

namespace headrace::internal {
namespace {

constexpr std::int64_t kMountedBlockSize = 1 << 20;
constexpr std::int64_t kRemoteBlockSize = 4 << 20;  // A request costs far more than a read.
constexpr Seconds kToleratedSleep = 0.01;

// After a longer jump, starting afresh is quicker than waiting for the blocks in between.
constexpr std::int64_t kLongestJump = 16;

// A file that the first of its blocks opens for them all. Thread-safe.
class SharedFile {
 public:
  // Null if the first try has thrown.
  const File* open(const ReadAhead::Entry& entry) {
    const Lock lock(mutex_);
    if (!std::exchange(tried_, true)) file_.emplace(*entry.path, entry.version);
    return file_ ? &*file_ : nullptr;
  }

 private:
  Mutex mutex_;
  bool tried_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<File> file_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

class ReadAhead::Fetching final : private SlotWork {
 public:
  Fetching(ReadAhead& owner, std::size_t file, std::int64_t first)
      : owner_(owner),
        file_(file),
        next_(first),
        window_(*this, {Schedule::Kind::kBlocking}, owner.context_) {}

  // Replaces `block` with the next one. Returns false at the end.
  bool next(Block& block) {
    auto* slot = static_cast<BlockSlot*>(window_.next());
    if (slot != nullptr) block = std::move(slot->block);
    return slot != nullptr;
  }

 private:
  std::unique_ptr<Slot> make_slot() const override { return std::make_unique<BlockSlot>(); }

  bool pull(Slot& any) override {
    if (next_ == owner_.firsts_.back()) return false;
    for (; next_ == owner_.firsts_[file_ + 1]; ++file_) open_ = nullptr;
    if (open_ == nullptr) open_ = std::make_shared<SharedFile>();
    auto& slot = static_cast<BlockSlot&>(any);
    slot.entry = owner_.files_[file_];
    slot.file = open_;
    slot.offset = (next_ - owner_.firsts_[file_]) * owner_.block_size_;
    slot.block = {next_++};
    slot.parts = 1;
    return true;
  }

  void fill(Slot& any, std::int64_t /*begin*/, std::int64_t /*end*/) const noexcept override {
    auto& slot = static_cast<BlockSlot&>(any);
    const std::shared_ptr<SharedFile> shared = std::move(slot.file);  // To close it early.
    try {
      const File* file = shared->open(slot.entry);
      if (file == nullptr) return;
      BlockPool::Loan loan = owner_.context_.resources->memory->acquire(bytes(slot));
      const std::span out(loan.block->data(), bytes(slot));
      file->read(slot.offset, out);
      slot.block.owner = std::move(loan.reference);
      slot.block.bytes = out;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The direct read reports it, in its place.
    }
  }

  std::size_t bytes(const Slot& any) const override {
    const auto& slot = static_cast<const BlockSlot&>(any);
    return std::min(slot.entry.version.size - slot.offset, owner_.block_size_);
  }

  struct BlockSlot final : Slot {
    Entry entry{};
    std::shared_ptr<SharedFile> file;
    std::int64_t offset = 0;
    Block block;
  };

  ReadAhead& owner_;
  std::size_t file_;
  std::int64_t next_;
  std::shared_ptr<SharedFile> open_;
  Window window_;  // Last, so that its threads end before anything that they use.
};

void ReadAhead::timed(const auto& call) {
  const std::int64_t sleeps = sleeps_so_far();
  const Seconds start = now();
  call();
  slept_ = sleeps_so_far() > sleeps ? slept_ + now() - start : slept_ / 2;
  if (slept_ > kToleratedSleep && context_.threaded) slow_ = true;
}

class ReadAhead::Reader final : public Readable {
 public:
  Reader(ReadAhead& owner, std::size_t file) : owner_(owner), file_(file) {
    if (owner_.find(file_, 0).empty()) direct();
  }

  std::int64_t size() const override { return owner_.files_[file_].version.size; }

  void read(std::int64_t offset, std::span<std::byte> out) const override {
    while (!out.empty()) {
      const std::span<const std::byte> cached = owner_.find(file_, offset);
      if (cached.empty()) break;
      const std::size_t count = std::min(cached.size(), out.size());
      std::copy_n(cached.begin(), count, out.begin());
      offset += static_cast<std::int64_t>(count);
      out = out.subspan(count);
    }
    if (out.empty()) return;
    const File& file = direct();
    owner_.timed([&] { file.read(offset, out); });
  }

 private:
  const File& direct() const {
    if (!direct_)
      owner_.timed([&] { direct_.emplace(owner_.path(file_), owner_.files_[file_].version); });
    return *direct_;
  }

  ReadAhead& owner_;
  const std::size_t file_;
  mutable std::optional<File> direct_;
};

ReadAhead::ReadAhead(std::vector<Entry> files, std::int64_t start, std::atomic<bool>& slow,
                     Context context)
    : files_(std::move(files)),
      start_(start),
      block_size_(!files_.empty() && is_remote(path(0)) ? kRemoteBlockSize : kMountedBlockSize),
      slow_(slow),
      context_(std::move(context)) {
  for (const Entry& file : files_) {
    firsts_.push_back(firsts_.back() +
                      divide_up(std::max<std::int64_t>(file.version.size, 0), block_size_));
  }
}

ReadAhead::~ReadAhead() = default;

std::unique_ptr<Readable> ReadAhead::open(std::size_t file) {
  return std::make_unique<Reader>(*this, file);
}

void ReadAhead::preview(std::size_t file,
                        const std::function<void(std::unique_ptr<Readable>)>& look) {
  const bool fits_one_block = files_[file].version.size <= block_size_;
  if (fits_one_block) return look(open(file));
  ReadAhead apart({files_[file]}, 0, slow_, context_);
  look(apart.open(0));
}

std::span<const std::byte> ReadAhead::find(std::size_t file, std::int64_t offset) {
  if (!slow_ || offset >= files_[file].version.size) return {};
  const std::int64_t wanted = firsts_[file] + offset / block_size_;
  if (wanted < start_ / block_size_) return {};
  if (fetching_ == nullptr || wanted < block_.number || wanted > block_.number + kLongestJump) {
    fetching_ = nullptr;
    block_ = {};
    fetching_ = std::make_unique<Fetching>(*this, file, wanted);
  }
  while (block_.number < wanted && fetching_->next(block_)) {
  }
  return block_.bytes.empty() ? block_.bytes : block_.bytes.subspan(offset % block_size_);
}

}  // namespace headrace::internal
