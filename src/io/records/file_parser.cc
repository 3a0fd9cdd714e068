#include "io/records/file_parser.h"

#include <algorithm>

#include "core/random.h"
#include "core/tensors.h"
#include "core/warnings.h"
#include "io/records/read_ahead.h"
#include "runtime/scheduling/window.h"

namespace headrace::internal {
namespace {

constexpr std::size_t kMostRecords = 8192;

// The limits for all the readers of one iterator.
constexpr std::int64_t kBlockBytesInAll = 64 << 20;
constexpr std::int64_t kLeastBlockSize = 16 << 10;

struct LoadSlot final : Slot {
  FileParser::Load load;
  std::shared_ptr<const Codec> codec;  // Null if the file could not be opened.
  std::size_t footprint = 0;
  std::exception_ptr fatal;  // From a lack of memory.
};

// The files from `first` up to `end`, in the order of the pass.
std::vector<ReadAhead::Entry> files_of(const FileParser::Shared& shared, std::int64_t first,
                                       std::int64_t end) {
  const auto& [format, paths, options, versions] = shared.files;
  std::vector<ReadAhead::Entry> files;
  for (std::int64_t file = first; file < end; ++file) {
    const std::int64_t index =
        options.shuffle_files ? permute(file, std::ssize(paths), shared.order) : file;
    files.push_back({&paths[index], versions[index]});
  }
  return files;
}

}  // namespace

// Scans chunks in order, and decodes them in parallel.
class FileParser::Loader final : private SlotWork {
 public:
  Loader(Shared& shared, const Position& start, std::int64_t end)
      : shared_(shared),
        costly_(shared.files.format->costly),
        at_(start),
        first_(start.file),
        end_(end),
        window_(*this, {costly_ ? Schedule::Kind::kPool : Schedule::Kind::kAhead}, shared.context) {
    context_ = window_.upstream();
    files_.emplace(files_of(shared, first_, end), start.place.offset, shared.slow,
                   context_.with_meter(shared.reading));
  }

  bool is_pending(std::chrono::milliseconds limit) {
    return window_.await(limit) == Window::Head::kPending;
  }

  // Replaces `load` with the next one. Returns false at the end.
  bool next(Load& load) {
    auto* slot = static_cast<LoadSlot*>(window_.next());
    if (slot == nullptr) return false;
    if (slot->fatal) std::rethrow_exception(slot->fatal);
    std::swap(load, slot->load);
    slot->load.chunk.clear();
    return true;
  }

 private:
  std::unique_ptr<Slot> make_slot() const override { return std::make_unique<LoadSlot>(); }

  bool pull(Slot& slot) override {
    if (!scan(static_cast<LoadSlot&>(slot))) return false;
    slot.parts = costly_ ? 1 : 0;
    if (!costly_) fill(slot, 0, 1);
    return true;
  }

  void fill(Slot& any, std::int64_t /*begin*/, std::int64_t /*end*/) const noexcept override {
    auto& slot = static_cast<LoadSlot&>(any);
    Chunk& chunk = slot.load.chunk;
    try {
      if (slot.codec != nullptr) slot.codec->decode(chunk, *context_.resources->memory);
    } catch (...) {
      slot.fatal = std::current_exception();
    }
    for (const Tensor& column : chunk.columns.tensors())
      slot.footprint += array_bytes(column.spec());
    for (const Element& element : chunk.elements) slot.footprint += nbytes(element);
  }

  std::size_t bytes(const Slot& slot) const override {
    return static_cast<const LoadSlot&>(slot).footprint;
  }

  // Returns false at the end.
  bool scan(LoadSlot& slot) {
    if (at_.file == end_) return false;
    context_.throw_if_stopped();
    const Span span(context_.resources->profile.account(shared_.reading));
    Chunk& chunk = slot.load.chunk;
    bool more = false;
    slot.load.cut_off = false;
    try {
      if (scanner_ == nullptr) open();
      more = scan_records(chunk);
    } catch (const Error&) {
      context_.throw_if_stopped();
      chunk.records.push_back({.place = place(), .error = std::current_exception()});
      slot.load.cut_off = true;
    }
    if (input_) chunk.bytes = input_->cut();
    slot.footprint = input_ ? input_->capacity() : 0;
    slot.codec = codec_;
    slot.load.file = at_.file;
    slot.load.path = path_;
    if (!more) close();
    slot.load.next = {at_.file, place()};
    if (shared_.reading != nullptr) shared_.reading->count(std::ssize(chunk.records));
    return true;
  }

  Place place() const { return scanner_ != nullptr ? scanner_->place() : at_.place; }

  void open() {
    const std::shared_ptr<const Format>& format = shared_.files.format;
    path_ = Tensor::scalar(files_->path(at_.file - first_));
    input_.emplace(files_->open(at_.file - first_),
                   Input::Settings{.compression = format->compression,
                                   .encoding = format->encoding,
                                   .block_size = shared_.block_size,
                                   .memory = context_.resources->memory,
                                   .poll = [this] { context_.throw_if_stopped(); }});
    // A position within the file shows that the file has passed this check before.
    if (context_.drops_errors && input_->compressed() && !format->checksummed &&
        at_.place.offset == 0) {
      check_for_damage();
    }
    codec_ = format->codec(*input_);
    if (at_.place.offset <= codec_->start().offset) at_.place = codec_->start();
    input_->seek(at_.place.offset);
    scanner_ = codec_->scanner(*input_, at_.place.number);
  }

  // It warns too, because ignore_errors would report the loss of a whole file as one bad element.
  void check_for_damage() {
    const Format& format = *shared_.files.format;
    try {
      files_->preview(at_.file - first_, [&](std::unique_ptr<Readable> file) {
        check_unpacking(*Contents::open(std::move(file), format.compression), kInt64Max,
                        [this] { context_.throw_if_stopped(); });
      });
    } catch (const Error& error) {
      context_.throw_if_stopped();
      warn(absl::StrCat(format.name, ": all of ", files_->path(at_.file - first_),
                        " is left out: ", error.cause()));
      throw;
    }
  }

  void close() {
    scanner_ = nullptr;
    codec_ = nullptr;
    input_.reset();
    at_ = {at_.file + 1};
  }

  // Returns whether the file may have more. It stops before a record that is likely to cross the
  // end of the buffer, as that would move the whole chunk to a new one.
  bool scan_records(Chunk& chunk) {
    const std::int64_t start = scanner_->place().offset;
    std::size_t largest = 0;
    // Records that are copied out keep no buffer alive, and more of them make fewer hand-overs.
    const auto most = [&] { return shared_.block_size * (chunk.elements.empty() ? 1 : 4); };
    std::size_t made = 0;  // It may be far more than was read, for a sparse file.
    do {
      if (!scanner_->scan(chunk)) return false;
      largest = std::max(largest, chunk.records.back().size);
      if (!chunk.elements.empty()) made += nbytes(chunk.elements.back());
    } while (input_->buffered().size() >= largest + largest / 4 &&
             chunk.records.size() < kMostRecords && made < most() &&
             scanner_->place().offset - start < static_cast<std::int64_t>(most()));
    return true;
  }

  Shared& shared_;
  const bool costly_;
  Position at_;  // Where the open file was entered.
  const std::int64_t first_;
  const std::int64_t end_;
  Context context_{};
  std::optional<ReadAhead> files_;
  Tensor path_;
  std::optional<Input> input_;
  std::shared_ptr<const Codec> codec_;
  std::unique_ptr<Scanner> scanner_;
  Window window_;  // Last, so that its threads end before anything that they use.
};

FileParser::Shared::Shared(const RecordFiles& all, const Context& opened_with)
    : files(all),
      order(seed_of_file_order(opened_with)),
      reading(opened_with.meter != nullptr ? opened_with.meter->reading : nullptr),
      context(opened_with),
      share(*opened_with.resources),
      slow(context.threaded && is_remote(all.paths.front())) {
  if (reading != nullptr) reading->opened = true;
}

void FileParser::Shared::claim_share() {
  if (block_size > 0) return;
  block_size =
      std::clamp<std::int64_t>(share.part_of(kBlockBytesInAll), kLeastBlockSize, Input::kBlockSize);
  context.threaded = context.threaded && share.claim_threads();
}

FileParser::FileParser(Shared& shared, const Position& start, std::int64_t end)
    : shared_(shared), end_(end), load_{.next = start} {}

FileParser::~FileParser() = default;

FileParser::Loader& FileParser::loader() {
  if (loader_ == nullptr) {
    shared_.claim_share();
    loader_ = std::make_unique<Loader>(shared_, load_.next, end_);
  }
  return *loader_;
}

FileParser::Position FileParser::position() const {
  return waiting() > 0 ? Position{load_.file, load_.chunk.records[row_].place} : load_.next;
}

FileParser::Witness FileParser::witness() const {
  constexpr std::size_t kEndBytes = 256;
  if (row_ == 0) return earlier_;
  const Record& record = load_.chunk.records[row_ - 1];
  if (record.error) return {};
  const std::string_view text = load_.chunk.text(record);
  const std::size_t size = std::min(text.size(), kEndBytes);
  const std::uint64_t hash = stable_hash(text.substr(0, size), record.mark + text.size());
  return {{load_.file, record.place}, stable_hash(text.substr(text.size() - size), hash) | 1};
}

void FileParser::pass_witness(const Witness& saved) {
  Item found;
  if (fill()) {
    describe(found.from);
    found.error = load_.chunk.records[row_++].error;
  }
  if (witness().hash == saved.hash) return;
  throw Error(Code::kFailedPrecondition,
              "the checkpoint is from other data: the record before its position " +
                  (found.error ? "cannot be read: " + found.as_error().cause() : "has changed"),
              {}, found.from.origin());
}

Readiness FileParser::await(std::chrono::milliseconds limit) {
  if (waiting() > 0) return Readiness::kReady;
  // The next chunk may prove to be empty.
  return loader().is_pending(limit) ? Readiness::kPending : Readiness::kUnknown;
}

bool FileParser::fill() {
  for (; waiting() == 0; row_ = 0) {
    earlier_ = witness();
    if (!loader().next(load_)) return false;
  }
  return true;
}

void FileParser::describe(Provenance& out) const {
  const Record& record = load_.chunk.records[row_];
  out.set_file(load_.path);
  const Origin::Unit unit = shared_.files.format->unit;
  if (unit == Origin::Unit::kLine && record.place.number == 0) return;  // Before the first line.
  out.index = record.place.number;
  out.unit = unit;
}

void FileParser::take(Item& out) {
  describe(out.from);
  try {
    if (const auto& error = load_.chunk.records[row_].error) std::rethrow_exception(error);
    load_.chunk.take(row_, shared_.context.borrows, *shared_.context.resources->memory,
                     out.element);
  } catch (...) {
    out.fail_in(shared_.files.format->name);
  }
  ++row_;
}

bool FileParser::take_run(std::int64_t most, std::int64_t position, RowRun& out) {
  const auto rows = std::span(load_.chunk.records).subspan(row_, std::min(most, waiting()));
  const std::int64_t count =
      std::ranges::find_if(rows, [](const Record& record) { return record.error != nullptr; }) -
      rows.begin();
  if (count == 0) return false;
  out.start(shared_.context.key, position, count);
  describe(out.from);
  const Element& columns = load_.chunk.columns;
  std::ranges::transform(columns.tensors(),
                         Tensors::reset(out.columns, columns.structure()).begin(),
                         [&](const Tensor& column) { return Tensors::rows(column, row_, count); });
  row_ += count;
  return true;
}

std::int64_t FileParser::skip(std::int64_t most) {
  const std::int64_t count = std::min(most, waiting());
  row_ += count;
  if (count > 0 && waiting() == 0 && load_.cut_off) {
    Item lost;
    lost.error = load_.chunk.records.back().error;
    warn(absl::StrCat(shared_.files.format->name, ": the rest of ",
                      std::string(load_.path.item<std::string_view>()),
                      " is left out, by an error that was skipped: ", lost.as_error().cause()));
  }
  return count;
}

}  // namespace headrace::internal
