// What a format of records supplies. Reading ahead, several files, resuming and indexes are the
// same for all, and are in records.h.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/error.h"
#include "headrace/io.h"
#include "io/records/input.h"
#include "runtime/node.h"

namespace headrace::internal {

// A point between the records of a file. Checkpoints store these.
struct Place {
  std::int64_t offset = 0;  // In the unpacked contents.
  std::int64_t number = 0;  // Of the record or line that starts there.
};

struct Record {
  Place place;
  std::size_t begin = 0;  // Of its bytes among the chunk's, if it has any there.
  std::size_t size = 0;
  std::exception_ptr error{};
  std::uint64_t mark = 0;  // A hash of some of its bytes, if the chunk does not have them.
};

// Consecutive records of one file.
struct Chunk {
  std::string_view text(const Record& record) const {
    return text_of(bytes).substr(record.begin, record.size);
  }

  // The element of a record that has not failed. Unless it may `borrow`, it shares nothing with the
  // other records. It can be taken once.
  void take(std::size_t row, bool borrow, BlockPool& memory, Element& out);

  // Keeps the vectors' storage.
  void clear();

  std::vector<Record> records;
  Tensor bytes;

  // The values, in one form or the other.
  Element columns;  // With a row for each record.
  std::vector<Element> elements;
};

// Finds the records of one open file in turn, with as little work as that takes.
class Scanner {
 public:
  virtual ~Scanner() = default;

  // Adds the next record to `chunk`, or returns false at the end. Throws if it cannot go on.
  virtual bool scan(Chunk& chunk) = 0;

  // The same, when only the record's place is wanted.
  virtual bool pass(Chunk& chunk) { return scan(chunk); }

  // Where scanning would resume, or where it has failed.
  virtual Place place() const = 0;
};

// How one file is written. Thread-safe.
class Codec {
 public:
  virtual ~Codec() = default;

  // Of the first record.
  virtual Place start() const { return {}; }

  // `input` is at the place of the record that has `number`, and outlives the scanner.
  virtual std::unique_ptr<Scanner> scanner(Input& input, std::int64_t number) const = 0;

  // Makes the values of scanned records, or gives them errors. By default, each is its bytes.
  virtual void decode(Chunk& chunk, BlockPool& memory) const;
};

struct Format {
  std::string name;
  std::string identity{};                // The settings that affect the output.
  std::string scanning{};                // Those of them that affect where the records are.
  std::optional<Format1Form> format1{};  // If they were spelled otherwise.
  std::optional<Spec> spec;
  Origin::Unit unit;
  bool columnar;  // Whether chunks have columns, rather than elements.
  bool costly;    // Whether decoding is worth a task on the pool.
  CompressionRule compression = compression_of;
  bool checksummed = false;  // Whether each record is checked by itself.
  std::string encoding{};    // See Input::Settings.

  // Looks at the start of a file, and does not move past its first record. Thread-safe.
  std::function<std::shared_ptr<const Codec>(Input&)> codec;
};

// Format::codec, for a format whose files are all written alike.
inline auto always(std::shared_ptr<const Codec> codec) {
  return [codec = std::move(codec)](Input& /*input*/) { return codec; };
}

// The most bytes that one record may have.
class SizeLimit {
 public:
  static constexpr std::int64_t kForBinary = 1 << 30;
  static constexpr std::int64_t kForText = 64 << 20;

  SizeLimit(const io::ReadOptions& options, std::int64_t usual);

  std::size_t bytes() const { return bytes_; }

  // Throws if `size` is more. `what` is as in "the line".
  void check(std::uint64_t size, const char* what) const {
    if (size > bytes_) refuse(what);
  }

 private:
  [[noreturn]] void refuse(const char* what) const;

  std::size_t bytes_;
};

// Calls `visit` with the bytes of a file's first sound records, until it returns false. `input` has
// not been moved past the first. Throws only if the very first cannot be scanned.
void sample_records(const Codec& codec, Input& input,
                    const std::function<bool(std::string_view)>& visit,
                    std::int64_t most_bytes = 16 << 20);

}  // namespace headrace::internal
