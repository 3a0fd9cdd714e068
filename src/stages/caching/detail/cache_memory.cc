#include <atomic>
#include <deque>
#include <map>

#include "core/system/mutex.h"
#include "stages/caching/detail/cache_store.h"

namespace headrace::internal {
namespace {

using Pass = std::deque<Item>;

class MemoryStore final : public CacheStore {
 public:
  std::int64_t memory() const override { return bytes_; }

  std::unique_ptr<Reader> reader(const NodePtr& /*input*/, const Context& context) override {
    const Lock lock(mutex_);
    const auto found = passes_.find(context.resources->seed.low);
    return found == passes_.end() ? nullptr : std::make_unique<PassReader>(found->second);
  }

  std::unique_ptr<Writer> writer(const Context& context) override {
    return std::make_unique<PassWriter>(*this, context.resources->seed.low);
  }

 private:
  class PassReader final : public Reader {
   public:
    explicit PassReader(const Pass& pass) : pass_(pass) {}
    std::int64_t size() const override { return std::ssize(pass_); }
    void read(std::int64_t index, Item& out) override { out = pass_[index]; }

   private:
    const Pass& pass_;
  };

  class PassWriter final : public Writer {
   public:
    PassWriter(MemoryStore& store, std::uint64_t seed) : store_(store), seed_(seed) {}
    ~PassWriter() override { store_.bytes_ -= bytes_; }

    void add(const Item& item) override {
      pass_.push_back(item);
      const auto bytes = static_cast<std::int64_t>(nbytes(item.element));
      bytes_ += bytes;
      store_.bytes_ += bytes;
    }

    void commit() override {
      const Lock lock(store_.mutex_);
      if (store_.passes_.try_emplace(seed_, std::move(pass_)).second) bytes_ = 0;
    }

   private:
    MemoryStore& store_;
    std::uint64_t seed_;
    Pass pass_;
    std::int64_t bytes_ = 0;
  };

  std::atomic<std::int64_t> bytes_ = 0;
  Mutex mutex_;
  std::map<std::uint64_t, Pass> passes_ ABSL_GUARDED_BY(mutex_);  // Never changed once there.
};

}  // namespace

std::unique_ptr<CacheStore> memory_store() { return std::make_unique<MemoryStore>(); }

}  // namespace headrace::internal
