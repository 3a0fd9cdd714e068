// The input is always opened with one key, so every filling gives the same pass. A cache's state is
// therefore only a position, which restoring reaches by reading the store or by filling it again.
#include "core/warnings.h"
#include "stages/caching/detail/cache_store.h"

namespace headrace {
namespace internal {
namespace {

struct Cache {
  std::unique_ptr<CacheStore> store;
  bool on_disk;
  WarnOnce warn_once{};
};

class CacheCursor final : public StatefulCursor {
 public:
  CacheCursor(const Cache& cache, const Node& node, const Context& context)
      : cache_(cache), traits_(node.traits), context_(context), held_bytes_(context.meter) {
    Resources& resources = *context.resources;
    Context upstream = context.with_key(resources.seed.child(stable_hash("cache")));
    reader_ = cache.store->reader(node.input(), upstream);
    if (reader_ == nullptr) {
      writer_ = cache.store->writer(context);
      if (const auto log = writer_ != nullptr ? writer_->file_log() : nullptr) {
        auto logs = context.file_logs != nullptr ? *context.file_logs
                                                 : std::vector<std::shared_ptr<FileLog>>();
        logs.push_back(log);
        upstream.file_logs = std::make_shared<const decltype(logs)>(std::move(logs));
      }
      input_ = node.input()->open(upstream);
    }
    if (!traits_.unrepeatable.empty() && !(cache.on_disk && reader_ != nullptr)) {
      resources.save_obstacle.note("restoring would have to fill a cache again from " +
                                   traits_.unrepeatable);
    }
  }

  bool next(Item& out) override {
    context_.throw_if_stopped();
    if (!(reader_ != nullptr ? read(out) : fill(out))) return false;
    held_bytes_.set(cache_.store->memory());
    // Stages downstream get new random numbers in each epoch.
    out.key = context_.key.child(out.key.low);
    return true;
  }

  std::int64_t skip(std::int64_t count) override {
    if (reader_ == nullptr) return refill(count);
    count = std::min(count, reader_->size() - position_);
    position_ += count;
    return count;
  }

  bool seeks() const override { return true; }

 private:
  bool read(Item& out) {
    if (position_ == reader_->size()) return false;
    reader_->read(position_++, out);
    return true;
  }

  bool fill(Item& out) {
    const bool got = input_->next(out);
    if (got) ++position_;
    if (writer_ == nullptr) return got;
    if (got && out.error) {
      cache_.warn_once(
          "cache: an element failed, so this pass is not kept; put ignore_errors before cache");
      writer_ = nullptr;
      return true;
    }
    if (got) writer_->add(out);
    // A loop that counts its steps never asks for the end.
    if (!got || position_ == traits_.cardinality) commit();
    return got;
  }

  std::int64_t refill(std::int64_t count) {
    count = Cursor::skip(count);
    Resources& resources = *context_.resources;
    if (count > 0 && resources.activity == Activity::kRestoring)
      resources.save_obstacle.throw_if_any();
    return count;
  }

  // An interruption, or a queue's failed producer, can pass for the end of the input.
  void commit() {
    const std::unique_ptr<CacheStore::Writer> writer = std::move(writer_);
    context_.throw_if_stopped();
    if (!context_.resources->cut_short) writer->commit();
  }

  void visit(State& state) override {
    std::int64_t position = position_;
    state(position);
    if (state.restoring()) skip_exactly(position);
  }

  const Cache& cache_;
  const Traits& traits_;
  Context context_;
  HeldBytes held_bytes_;
  std::unique_ptr<CacheStore::Reader> reader_;
  std::unique_ptr<CacheStore::Writer> writer_;
  CursorPtr input_;  // Null if there is a reader.
  std::int64_t position_ = 0;
};

}  // namespace

Dataset cached(const Dataset& input, const std::filesystem::path& path, const CacheOptions& options,
               std::vector<FunctionDigest> functions) {
  Node node = Node::after(input, "cache", Flow::other());
  node.keep_notes();
  require(input.cardinality() != kInfinite, node.name(),
          "the input never ends; put this before repeat()");
  require(!options.version || !path.empty(), node.name(), "only a cache in a file has a version");
  node.require_host();
  node.limit_access(Access::kStream);
  node.identity.depends_on_length = node.flow.needs_order = true;
  node.traits.reshuffled = node.traits.divided = false;
  node.traits.shuffle_seeds.clear();
  node.identity.likeness = path.string();
  const std::shared_ptr<const Cache> cache(new Cache{
      path.empty() ? memory_store()
                   : file_store(path, {node.input(), std::move(functions), options.version}),
      !path.empty()});
  return std::move(node).finish([cache](const Node& self, const Context& context) {
    return std::make_unique<CacheCursor>(*cache, self, context);
  });
}

}  // namespace internal

Dataset Dataset::cache(const std::filesystem::path& path, const CacheOptions& options) const {
  return internal::cached(*this, path, options, {});
}

}  // namespace headrace
