// Readers of data files. They need the target headrace::io.
//
// Readers of records stream in bounded memory, and know gzip, zstd, xz and bzip2 by content. A bad
// record is an error at its place. Where reading cannot go on, the error stands for the rest of
// that file, and the next file follows.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "headrace/files.h"
#include "headrace/tensor.h"

#pragma GCC visibility push(default)
namespace headrace::io {

// What every reader of records takes.
struct ReadOptions {
  // How many files are open at once, giving a record each in turn, as in tf.data.
  std::int64_t num_parallel_reads = 1;

  // Whether each epoch and pass takes the files in an order of its own.
  bool shuffle_files = false;

  // Reads through the files now to find their records, which gives a cardinality and random access.
  // shuffle() and split do so unasked. It needs uncompressed files, and neither option above.
  bool index = false;

  // Default: 1 GiB for a TFRecord or a tar sample, and 64 MiB for a line or a row.
  std::optional<std::int64_t> max_record_bytes{};
};

// By the names of columns. A default is a scalar, which takes the place of a missing value. The
// default of "*" is for every other column: of numbers if it is a number, and otherwise of strings.
using DTypes = std::map<std::string, DType>;
using Defaults = std::map<std::string, Tensor>;

// The records of TFRecord files, as byte strings, with their checksums verified.
Dataset tfrecord(const Files& files, const ReadOptions& options = {});

struct FixedLengthOptions {
  std::int64_t header_bytes = 0;  // To pass over at the start of each file,
  std::int64_t footer_bytes = 0;  // and at its end.

  // Records could spell any mark. Default: whether the files are named as compressed ones are.
  std::optional<bool> compressed{};

  ReadOptions read{};
};

// Byte strings of `record_bytes` each, as in CIFAR's binary files.
Dataset fixed_length_records(const Files& files, std::int64_t record_bytes,
                             const FixedLengthOptions& options = {});

struct WebDatasetOptions {
  // The fields to keep, which every sample must then have. Default: whichever a sample has.
  std::vector<std::string> columns{};
  DTypes dtypes{};  // For members that hold one number as text, such as "cls".
  Defaults defaults{};
  ReadOptions read{};
};

// Dicts of the consecutive members of tar files that share a name up to its first dot. Each is a
// byte string under its extension, in lower case, and "__key__" is the name, as text.
Dataset webdataset(const Files& files, const WebDatasetOptions& options = {});

// Every line as text, without its line ending. `encoding` is a name that iconv knows.
Dataset text_lines(const Files& files, const ReadOptions& options = {});
Dataset text_lines(const Files& files, const ReadOptions& options, const std::string& encoding);

// What becomes of a row that has only delimiters.
enum class BlankRows : std::uint8_t { kSkip, kKeep };

struct CsvOptions {
  std::vector<std::string> columns{};  // Default: all.
  DTypes dtypes{};                     // Others are inferred from the start of the first file.
  Defaults defaults{};                 // Without one, an empty cell is an error, or "" in text.

  // Whether the first row has the names. Default: it has unless `names` are given.
  std::optional<bool> header{};

  // For the columns in order. With neither these nor a header, they are "0", "1" and so on.
  std::vector<std::string> names{};

  // Default: whichever of , ; | and the tab divides each file's rows evenly.
  std::optional<char> delimiter{};

  // The lines above the table. Default: those that have only one cell, as a title does.
  std::optional<std::int64_t> skip_lines{};

  char decimal = '.';

  // If false, a quotation mark is like any other character. Default: true, but a quoted cell of TSV
  // that has both tabs and newlines is an error, as it is more likely to be several rows.
  std::optional<bool> quotes{};

  ReadOptions read{};

  std::string encoding = "utf-8";
  DType floats = DType::kFloat64;  // Of the columns that are inferred to hold floats.

  // Default: skip it, but if every column has a default it could be a row, and is an error.
  std::optional<BlankRows> blank_rows{};

  // What stands for a missing number, beside an empty cell. Default: "NA", "null" and the like.
  std::optional<std::vector<std::string>> missing{};
};

// A dict of scalars for each row of CSV or TSV files. Empty lines are passed over.
Dataset csv(const Files& files, const CsvOptions& options = {});

struct JsonlOptions {
  std::vector<std::string> columns{};  // Such as "text" or "meta.id". Default: all.
  DTypes dtypes{};                     // Others are inferred from the start of the first file.
  Defaults defaults{};                 // For null too.
  int max_depth = 64;                  // Of objects and arrays within each other.
  ReadOptions read{};
  DType floats = DType::kFloat64;  // Of the columns that are inferred to hold floats.
};

// An element for each line of JSON. An object is a dict, an array is a dimension, and an array of
// objects is a dict of arrays.
Dataset jsonl(const Files& files, const JsonlOptions& options = {});

// The same lines as text, once each has been checked to be JSON. It is for records that no tensors
// can hold, such as chats with tool calls. Of the options, only `max_depth` and `read` apply.
Dataset json_texts(const Files& files, const JsonlOptions& options = {});

struct NpyOptions {
  std::vector<std::string> columns{};  // Which arrays of an npz file. Default: all.
};

// The rows of NumPy's npy files, or dicts of the rows of npz files, with random access. The files
// are memory-mapped. A compressed npz is unpacked into memory.
Dataset npy(const Files& files, const NpyOptions& options = {});

struct TokensOptions {
  std::optional<std::int64_t> stride{};  // From one window's start to the next. Default: `length`.
  std::int64_t header_bytes = 0;         // To pass over in each raw file.
};

// Windows of `length` tokens from raw little-endian files or npy vectors, memory-mapped, with
// random access. No window spans two files, so the last few tokens of each may go unused.
Dataset tokens(const Files& files, DType dtype, std::int64_t length,
               const TokensOptions& options = {});

// The documents of Megatron's datasets, as vectors of their stored dtype, with random access. Each
// is a pair of files, PREFIX.bin and PREFIX.idx, and `prefixes` may have either ending or none.
Dataset megatron(const Files& prefixes);

// The records of idx files (the format of MNIST), plain or gzipped, one file after another. The
// files are read into memory at once, so the dataset has random access.
Dataset idx(const Files& files);

// The same records as one tensor, to pair images with labels in Dataset::from_tensor_slices.
Tensor read_idx(const Files& files);

// Stores the index of each file beside it, as NAME.hridx, where every process finds it. The files
// are TFRecord, WebDataset, CSV, JSON Lines or text, as the first one shows.
void write_index(const Files& files);

// The same for the files of a reader, with that reader's options.
void write_index(const Dataset& reader);

}  // namespace headrace::io
#pragma GCC visibility pop
