// URLs, and the parts of them that may be secret.
#pragma once

#include <string>
#include <string_view>

namespace headrace::internal {

// The size of the start of `path` that names its scheme, such as "store://", or else 0.
std::size_t scheme_size(std::string_view path);

// Whether the scheme is http or https. Only there does a question mark start a query.
bool is_web_url(std::string_view path);

// The parts, in order and with their punctuation, join into the whole.
struct Url {
  explicit Url(std::string_view whole);

  std::string_view scheme;
  std::string_view login;  // Such as "user:password@".
  std::string_view host;
  std::string_view path;
  std::string_view query;
};

// `path`, without its login and its query if it is a URL.
std::string path_without_secrets(std::string_view path);

// `text`, with the login and the query taken out of each URL in it.
std::string without_secrets(std::string_view text);

}  // namespace headrace::internal
