#include "storage/remote/downloads.h"

#include <algorithm>
#include <mutex>

#include "core/errors.h"
#include "storage/remote/scratch_file.h"

namespace headrace::internal {

void ReplyBuffer::write(std::size_t offset, std::string_view bytes) {
  const Lock lock(mutex_);
  if (!is_borrowed_) {
    own_.resize(offset);
    own_ += bytes;
  } else if (offset < out_.size()) {
    bytes.copy(reinterpret_cast<char*>(&out_[offset]), out_.size() - offset);
  }
}

std::string ReplyBuffer::detach() {
  const Lock lock(mutex_);
  out_ = {};
  is_borrowed_ = true;
  return std::move(own_);
}

struct Downloads::Copy {
  bool is_complete() const { return file && file->size() == version.size; }

  // Requires a complete copy. Returns how many bytes it has of the range.
  std::int64_t send(ByteRange range, ReplyBuffer& out) const {
    const std::string bytes = file->read(range.begin, range.size());
    out.write(0, bytes);
    return std::ssize(bytes);
  }

  std::string url;
  FileVersion version;
  std::mutex turn{};  // Held by the one request that fills the file, and by any that reads it.
  std::unique_ptr<ScratchFile> file{};
};

class Downloads::Reply final : public ObjectStore::Receiver {
 public:
  Reply(Downloads& owner, const std::string& url, ByteRange range, ReplyBuffer& out,
        const std::stop_token& stop)
      : owner_(owner), url_(url), range_(range), out_(out), stop_(stop) {}

  bool begin(const FileVersion& version, bool is_whole) override {
    download_.waiting = now() - start_;
    download_.version = version;
    wanted_ = std::clamp<std::int64_t>(version.size - range_.begin, 0, range_.size());
    if (!is_whole || wanted_ == version.size || wanted_ == 0) return wanted_ > 0;
    copy_ = owner_.copy_of(url_, version, /*makes=*/true);
    turn_ = std::unique_lock(copy_->turn);
    if (copy_->is_complete()) return false;
    copy_->file = std::make_unique<ScratchFile>();
    file_ = copy_->file.get();
    return is_wanted();
  }

  bool append(std::string_view bytes) override {
    if (file_ != nullptr) {
      file_->append(bytes);
    } else {
      out_.write(download_.size, bytes);
      download_.size += std::ssize(bytes);
    }
    return is_wanted() && download_.size <= wanted_;
  }

  bool is_wanted() const override { return !stop_.stop_requested(); }

  Download finish() {
    if (copy_ != nullptr && copy_->is_complete()) download_.size = copy_->send(range_, out_);
    if (download_.size != wanted_)
      fail(Code::kUnavailable, "the reply was cut short, or was not the range that was asked for");
    download_.receiving = now() - start_ - download_.waiting;
    return download_;
  }

 private:
  Downloads& owner_;
  const std::string& url_;
  const ByteRange range_;
  ReplyBuffer& out_;
  const std::stop_token& stop_;
  const Seconds start_ = now();
  std::int64_t wanted_ = -1;
  Download download_;
  std::shared_ptr<Copy> copy_;
  std::unique_lock<std::mutex> turn_;
  ScratchFile* file_ = nullptr;  // Set if this reply fills the copy.
};

Download Downloads::get(const ObjectStore& store, const std::string& url, ByteRange range,
                        const FileVersion& known, ReplyBuffer& out, const std::stop_token& stop) {
  if (const std::shared_ptr<Copy> copy = copy_of(url, known, /*makes=*/false)) {
    const std::scoped_lock turn(copy->turn);
    if (copy->is_complete()) return {known, copy->send(range, out)};
  }
  Reply reply(*this, url, range, out, stop);
  store.get(url, range.begin, range.size(), reply);
  return reply.finish();
}

std::shared_ptr<Downloads::Copy> Downloads::copy_of(const std::string& url,
                                                    const FileVersion& version, bool makes) {
  constexpr std::size_t kMostCopies = 32;
  const Lock lock(mutex_);
  const auto found = std::ranges::find_if(
      copies_, [&](const auto& copy) { return copy->url == url && copy->version == version; });
  if (found != copies_.end()) {
    copies_.splice(copies_.begin(), copies_, found);
  } else if (makes) {
    copies_.emplace_front(new Copy{url, version});
    if (copies_.size() > kMostCopies) copies_.pop_back();
  } else {
    return nullptr;
  }
  return copies_.front();
}

}  // namespace headrace::internal
