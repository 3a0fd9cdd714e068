#include <zlib.h>

#include <array>
#include <bit>

#include "core/errors.h"
#include "core/system/process.h"
#include "core/warnings.h"
#include "headrace/tfrecord.h"
#include "io/tfrecord/tfrecord.h"
#include "storage/paths.h"

namespace headrace::io {

using namespace internal;

namespace {

constexpr char kWriterName[] = "TFRecordWriter";
constexpr std::size_t kBufferSize = 256 << 10;

template <typename Number>
std::string_view bytes_of(const Number& number) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

}  // namespace

class TFRecordWriter::Output {
 public:
  Output(std::string path, Compression compression)
      : path_(std::move(path)),
        file_(create_file(path_)),
        deflates_(compression != Compression::kNone) {
    if (file_ == nullptr) fail(Code::kFailedPrecondition, "others are already writing this file");
    const int window = MAX_WBITS + (compression == Compression::kGzip ? 16 : 0);
    if (deflates_ && deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window, 8,
                                  Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Output(const Output&) = delete;
  ~Output() {
    if (deflates_) deflateEnd(&stream_);
  }

  const std::string& path() const { return path_; }
  bool inherited() const { return process_.forked(); }

  void write(std::string_view record) {
    const std::uint64_t size = record.size();
    append(bytes_of(size));
    append(bytes_of(tfrecord_checksum(bytes_of(size))));
    append(record);
    append(bytes_of(tfrecord_checksum(record)));
  }

  void commit() {
    flush(Z_FINISH);
    file_->commit();
  }

 private:
  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, kBufferSize - pending_.size());
      pending_ += piece;
      bytes.remove_prefix(piece.size());
      if (pending_.size() == kBufferSize) flush(Z_NO_FLUSH);
    }
  }

  void flush(int mode) {
    if (deflates_) {
      stream_.next_in = reinterpret_cast<Bytef*>(pending_.data());
      stream_.avail_in = static_cast<uInt>(pending_.size());
      std::array<char, 32 << 10> block;
      do {
        stream_.next_out = reinterpret_cast<Bytef*>(block.data());
        stream_.avail_out = block.size();
        deflate(&stream_, mode);
        file_->append({block.data(), block.size() - stream_.avail_out});
      } while (stream_.avail_out == 0);
    } else {
      file_->append(pending_);
    }
    pending_.clear();
  }

  const ProcessMark process_;
  const std::string path_;
  const std::unique_ptr<WritableFile> file_;
  const bool deflates_;
  z_stream stream_{};
  std::string pending_;
};

TFRecordWriter::TFRecordWriter(const std::filesystem::path& path, Compression compression)
    : output_(
          in_file(kWriterName, path, [&] { return std::make_unique<Output>(path, compression); })),
      exceptions_(std::uncaught_exceptions()) {}

TFRecordWriter::TFRecordWriter(TFRecordWriter&&) noexcept = default;

TFRecordWriter::~TFRecordWriter() {
  if (std::uncaught_exceptions() > exceptions_) {
    discard();
    return;
  }
  try {
    close();
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

void TFRecordWriter::write(std::string_view record) {
  std::unique_ptr<Output> output = take_output();
  if (output == nullptr)
    throw Error(Code::kFailedPrecondition, "the file is closed, or is the parent process's",
                kWriterName);
  in_file(kWriterName, output->path(), [&] { output->write(record); });
  output_ = std::move(output);
}

void TFRecordWriter::close() {
  if (const auto output = take_output())
    in_file(kWriterName, output->path(), [&] { output->commit(); });
}

void TFRecordWriter::discard() { take_output(); }

std::unique_ptr<TFRecordWriter::Output> TFRecordWriter::take_output() {
  // The file is the parent process's, to finish or to remove.
  if (output_ != nullptr && output_->inherited()) std::ignore = output_.release();
  return std::move(output_);
}

}  // namespace headrace::io
