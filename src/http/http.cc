// An ObjectStore over libcurl.
#include "headrace/http.h"

#include <curl/curl.h>

#include <cstdlib>
#include <exception>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "core/errors.h"
#include "core/system/mutex.h"
#include "core/system/process.h"
#include "headrace/object_store.h"

namespace headrace::http {
namespace {

using namespace internal;
using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using Number = long;  // NOLINT(google-runtime-int): libcurl's options take it.

constexpr Number kPatienceInSeconds = 30;

[[noreturn]] void fail_with_status(Number status) {
  const std::string reply = absl::StrCat("the server answered ", status);
  if (status == 404 || status == 410) fail(Code::kNotFound, reply, "; check the name");
  if (status == 401 || status == 403)
    fail(Code::kPermissionDenied, reply, "; check the credentials, or sign the URL again");
  const bool passes = status == 408 || status == 429 || status >= 500;
  fail(passes ? Code::kUnavailable : Code::kFailedPrecondition, reply);
}

[[noreturn]] void fail_with_code(CURLcode code) {
  const char* cause = curl_easy_strerror(code);
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    fail(Code::kPermissionDenied, "the server's certificate is not trusted (", cause,
         "); name its authority's certificate in $SSL_CERT_FILE");
  }
  const bool lasts = code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL ||
                     code == CURLE_TOO_MANY_REDIRECTS;
  fail(lasts ? Code::kInvalidArgument : Code::kUnavailable, cause);
}

// One GET, whose reply goes to a Receiver.
class Transfer {
 public:
  Transfer(CURL* handle, std::int64_t offset, ObjectStore::Receiver& receiver)
      : handle_(handle), offset_(offset), receiver_(receiver) {}

  void perform() {
    curl_easy_setopt(handle_, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(handle_, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(handle_, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(handle_, CURLOPT_XFERINFODATA, this);
    curl_easy_setopt(handle_, CURLOPT_NOPROGRESS, Number{0});
    const CURLcode code = curl_easy_perform(handle_);
    if (failure_) std::rethrow_exception(failure_);
    if (code != CURLE_OK && !has_enough_) fail_with_code(code);
    if (!has_begun_) begin();
  }

 private:
  // An exception must not pass through libcurl.
  static std::size_t on_bytes(char* bytes, std::size_t /*one*/, std::size_t size, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    try {
      transfer.has_enough_ =
          (!transfer.has_begun_ && !transfer.begin()) || !transfer.receiver_.append({bytes, size});
    } catch (...) {
      transfer.failure_ = std::current_exception();
    }
    return transfer.has_enough_ || transfer.failure_ ? 0 : size;
  }

  static int on_progress(void* self, curl_off_t /*unused*/, curl_off_t /*unused*/,
                         curl_off_t /*unused*/, curl_off_t /*unused*/) {
    return static_cast<Transfer*>(self)->receiver_.is_wanted() ? 0 : 1;
  }

  // Of the last reply, after any redirects.
  std::string header(const char* name) const {
    curl_header* found = nullptr;
    return curl_easy_header(handle_, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value
                                                                                     : "";
  }

  // Returns whether the body is wanted.
  bool begin() {
    has_begun_ = true;
    Number status = 0;
    curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &status);
    const bool is_past_the_end = status == 416;
    if (status != 200 && status != 206 && !is_past_the_end) fail_with_status(status);
    const std::string range = header("Content-Range");  // As in "bytes 0-9/100".
    if (status == 206 && !range.starts_with(absl::StrCat("bytes ", offset_, "-")))
      fail(Code::kUnavailable, "the server sent another range than was asked for");
    const std::string length =
        status == 200 ? header("Content-Length") : range.substr(range.rfind('/') + 1);
    std::int64_t size = 0;
    if ((!absl::SimpleAtoi(length, &size) || size < 0) && !is_past_the_end)
      fail(Code::kFailedPrecondition,
           "the server does not tell the file's size; download the file");
    const std::string tag = header("ETag");
    const FileVersion version = object_version(size, size == 0     ? ""
                                                     : tag.empty() ? header("Last-Modified")
                                                                   : tag);
    return receiver_.begin(version, status == 200) && !is_past_the_end;
  }

  CURL* handle_;
  std::int64_t offset_;
  ObjectStore::Receiver& receiver_;
  bool has_begun_ = false;
  bool has_enough_ = false;
  std::exception_ptr failure_;
};

// Takes only the version.
class VersionReceiver final : public ObjectStore::Receiver {
 public:
  bool begin(const FileVersion& given, bool is_whole) override {
    version = given;
    return !is_whole;  // Reading one byte keeps the connection.
  }
  bool append(std::string_view /*bytes*/) override { return true; }
  bool is_wanted() const override { return true; }

  FileVersion version;
};

// Handles keep their connections open. Thread-safe.
class IdleHandles {
 public:
  Handle take() {
    const Lock lock(mutex_);
    if (idle_.empty()) return {curl_easy_init(), curl_easy_cleanup};
    Handle handle = std::move(idle_.back());
    idle_.pop_back();
    return handle;
  }

  void give_back(Handle handle) {
    curl_easy_reset(handle.get());
    const Lock lock(mutex_);
    idle_.push_back(std::move(handle));
  }

 private:
  Mutex mutex_;
  std::vector<Handle> idle_ ABSL_GUARDED_BY(mutex_);
};

class WebStore final : public ObjectStore {
 public:
  explicit WebStore(Options options) : options_(std::move(options)) {}

  // It asks for a byte, since a URL that is signed for GET refuses HEAD.
  FileStatus status(const std::string& url) const override {
    VersionReceiver receiver;
    try {
      get(url, 0, 1, receiver);
    } catch (const Error& error) {
      if (error.code() != Code::kNotFound) throw;
      return {};
    }
    return {FileStatus::Kind::kFile, receiver.version};
  }

  std::vector<FolderEntry> list(const std::string& /*folder*/) const override {
    fail(Code::kInvalidArgument, "a web server has no listings; name the files");
  }

  void get(const std::string& url, std::int64_t offset, std::int64_t size,
           Receiver& receiver) const override {
    Handle handle = handles_.get().take();
    if (handle == nullptr) throw std::bad_alloc();
    prepare(handle.get(), url);
    curl_easy_setopt(handle.get(), CURLOPT_RANGE,
                     absl::StrCat(offset, "-", offset + size - 1).c_str());
    Transfer(handle.get(), offset, receiver).perform();
    handles_.get().give_back(std::move(handle));
  }

  void put(const std::string& /*url*/, const std::filesystem::path& /*file*/) override {
    fail(Code::kInvalidArgument, "a web server can only be read");
  }

 private:
  void prepare(CURL* handle, const std::string& url) const {
    curl_easy_setopt(handle, CURLOPT_URL, absl::StrReplaceAll(url, {{" ", "%20"}}).c_str());
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, Number{1});
    curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, Number{1});
    curl_easy_setopt(handle, CURLOPT_MAXREDIRS, Number{10});
    curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS_STR,
                     url.starts_with("https") ? "https" : "http,https");
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kPatienceInSeconds);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, kPatienceInSeconds);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, Number{1});
    if (!options_.ca_file.empty())
      curl_easy_setopt(handle, CURLOPT_CAINFO, options_.ca_file.c_str());
    if (!options_.bearer_token.empty() && url.starts_with(options_.token_prefix)) {
      curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, options_.bearer_token.c_str());
    }
  }

  Options options_;
  PerProcess<IdleHandles> handles_;
};

}  // namespace

void enable(const Options& options) {
  require(options.bearer_token.empty() || options.token_prefix.ends_with('/'), "http::enable",
          "a bearer_token needs a token_prefix that ends in a slash, such as \"https://host/\"");
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) fail_with_code(started);
  Options settled = options;
  if (const char* file = std::getenv("SSL_CERT_FILE"); file != nullptr && settled.ca_file.empty())
    settled.ca_file = file;
  const auto file_system = remote_file_system(std::make_shared<WebStore>(std::move(settled)));
  for (const char* scheme : {"http", "https"}) register_file_system(scheme, file_system);
}

}  // namespace headrace::http
