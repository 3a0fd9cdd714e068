// Reading http:// and https:// URLs, through libcurl. Link headrace::http.
#pragma once

#include <filesystem>
#include <string>

#pragma GCC visibility push(default)
namespace headrace::http {

struct Options {
  // The certificates to trust. Default: $SSL_CERT_FILE, or else the system's.
  std::filesystem::path ca_file{};

  // For the Authorization header of URLs that start with `token_prefix`. A redirect to another
  // host does not get it.
  std::string bearer_token{};
  std::string token_prefix{};
};

// Registers both schemes, for reading. Thread-safe.
void enable(const Options& options = {});

}  // namespace headrace::http
#pragma GCC visibility pop
