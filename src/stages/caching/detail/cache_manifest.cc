#include "stages/caching/detail/cache_manifest.h"

#include <algorithm>

#include "core/errors.h"

namespace headrace::internal {
namespace {

constexpr char kStale[] = "the cache is stale, or from another pipeline";

[[noreturn]] void refuse_as_stale(const auto&... cause) {
  fail(Code::kFailedPrecondition, kStale, ": ", cause...);
}

std::string encoded_element(const Item& item) {
  WireWriter out;
  out.element(item.element);
  return std::move(out.bytes());
}

// The first few and, if skipping is cheap, some more up to the last.
std::vector<std::int64_t> places_to_compare(std::int64_t size, Access access) {
  constexpr std::int64_t kFew = 3;
  std::vector<std::int64_t> places;
  for (std::int64_t place = 0; place < std::min(size, kFew); ++place) places.push_back(place);
  for (std::int64_t i = 1; access != Access::kStream && i <= kFew && size > kFew; ++i) {
    const std::int64_t place = i == kFew ? size - 1 : size / kFew * i;
    if (place > places.back()) places.push_back(place);
  }
  return places;
}

bool reads_a_queue(const Node& node) {
  return node.display.role == Role::kQueue ||
         std::ranges::any_of(node.inputs,
                             [](const NodePtr& input) { return reads_a_queue(*input); });
}

}  // namespace

const Fingerprint& CacheManifest::fingerprint() const {
  std::call_once(fingerprinted_,
                 [this] { fingerprint_.emplace(*subject_.written, Fingerprint::Of::kOutput); });
  return fingerprint_.value();
}

std::string CacheManifest::encode(FileLog& log, const Context& context) const {
  WireWriter out;
  out.number(context.resources->seed.low);
  out.string(subject_.version ? "=" + *subject_.version : "");
  fingerprint().write(out);
  out.number(subject_.functions.size());
  for (const FunctionDigest& function : subject_.functions) {
    out.string(function.dialect);
    out.string(function.digest);
  }
  const auto files = log.take();
  out.number(files.size());
  for (const auto& [path, version] : files) {
    context.throw_if_stopped();
    out.string(path);
    out.number(version.size);
    out.number(version.recent ? 0 : version.modified);  // With no time, the contents always decide.
    out.number(in_file(
        {}, path, [&, &name = path, &first = version] { return hash_file(File(name, first)); }));
  }
  return std::move(out.bytes());
}

void CacheManifest::check(std::string_view encoded, const Context& context) const {
  WireReader in(encoded);
  if (const std::uint64_t seed = in.number(); seed != context.resources->seed.low)
    refuse_as_stale("the seed in the options was ", seed, ", and is ", context.resources->seed.low);
  if (const std::string_view version = in.string();
      version != (subject_.version ? "=" + *subject_.version : "")) {
    refuse_as_stale(version.empty() ? "it was written with no version"
                                    : "its version is \"" + std::string(version.substr(1)) + "\"");
  }
  const Relocation relocation = fingerprint().compare(in, kStale);
  check_functions(in);
  check_files(in, relocation, context);
}

void CacheManifest::check_functions(WireReader& in) const {
  std::vector<std::pair<std::string_view, std::string_view>> saved(in.count());
  for (auto& [dialect, digest] : saved) {
    dialect = in.string();
    digest = in.string();
  }
  // Otherwise the other language wrote the file, and only its elements can be compared.
  if (saved.size() != subject_.functions.size()) return;
  for (std::size_t i = 0; const FunctionDigest& own : subject_.functions) {
    const auto& [dialect, digest] = saved[i++];
    if (dialect == own.dialect && digest != own.digest)
      refuse_as_stale("the code of ", own.name,
                      ", or a value that it uses or a file that it names, differs");
  }
}

void CacheManifest::check_files(WireReader& in, const Relocation& relocation,
                                const Context& context) const {
  for (std::size_t left = in.count(); left > 0; --left) {
    context.throw_if_stopped();
    const std::string_view saved_path = in.string();
    const std::string path = relocation.find(saved_path).value_or(std::string(saved_path));
    const FileVersion saved{static_cast<std::int64_t>(in.number()),
                            static_cast<std::int64_t>(in.number())};
    const std::uint64_t contents = in.number();
    const FileVersion now = version_of(path);
    // With a version, the user answers for a file that is no longer there to compare.
    if (now == saved || (now.size < 0 && subject_.version)) continue;
    if (now.size < 0) refuse_as_stale(path, " went into it, and is missing");
    if (now.size != saved.size ||
        in_file({}, path, [&] { return hash_file(File(path)); }) != contents)
      refuse_as_stale(path, " has changed");
  }
}

void CacheManifest::check_elements(CacheStore::Reader& stored, const Node& input, Context context) {
  if (reads_a_queue(input)) return;  // What a queue has given, it does not give again.
  context.threaded = false;
  const CursorPtr cursor = input.open(context);
  std::int64_t next = 0;
  for (const std::int64_t place : places_to_compare(stored.size(), input.traits.access)) {
    Item made;
    const bool got = cursor->skip(place - next) == place - next && cursor->next(made);
    next = place + 1;
    if (got && made.error) std::rethrow_exception(made.error);
    Item kept;
    stored.read(place, kept);
    if (got && encoded_element(made) == encoded_element(kept)) continue;
    refuse_as_stale(
        "element ", place,
        " now comes out otherwise. If the input is meant to vary, write the cache with a version");
  }
  if (Item made; stored.size() == 0 && cursor->next(made))
    refuse_as_stale("it is empty, and the input is not");
}

}  // namespace headrace::internal
