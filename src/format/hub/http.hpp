// One HTTP request, through libcurl.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace lungo::hub {

struct Request {
  std::string url;
  std::string bearer_token;
  bool headers_only = false;
};

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.
  std::string redirect;                        ///< An absolute URL, or empty.

  /// Empty if there is none.
  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

/// Gets each part of the body of a 200, for as long as it returns true.
using TakeBody = std::function<bool(const Response&, std::string_view)>;

/// It follows no redirect. Throws HubUnavailable if there is no answer, or if that breaks off.
Response send(const Request& request, const TakeBody& take);

/// "https://huggingface.co:443". Empty unless `url` is one of HTTP or HTTPS.
std::string origin_of(const std::string& url);

}  // namespace lungo::hub
