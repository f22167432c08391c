#include "format/hub/http.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <cctype>
#include <exception>
#include <memory>

#include "base/text.hpp"
#include "format/hub/download.hpp"
#include "lungo/version.hpp"

namespace lungo::hub {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kSilentSeconds = 20;

struct Transfer {
  CURL* curl;
  const TakeBody& take;
  Response response;
  bool was_stopped = false;
  std::exception_ptr failure;  // None may pass through libcurl.
};

std::size_t on_header(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  const std::string_view line(data, size);
  if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    std::string name(line.substr(0, colon));
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    transfer.response.headers[name] =
        trimmed(line.substr(0, line.find_first_of("\r\n", colon)).substr(colon + 1));
  }
  return size;
}

std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  curl_easy_getinfo(transfer.curl, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  // libcurl names a redirect's target only if it has read to the end.
  if (transfer.response.status / 100 == 3) return size;
  try {
    if (transfer.response.status == 200 && transfer.take(transfer.response, {data, size}))
      return size;
  } catch (...) {
    transfer.failure = std::current_exception();
  }
  transfer.was_stopped = true;
  return 0;
}

}  // namespace

Response send(const Request& request, const TakeBody& take) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                   curl_easy_cleanup);
  if (!handle) throw std::bad_alloc();
  CURL* curl = handle.get();
  Transfer transfer{curl, take};
  std::array<char, CURL_ERROR_SIZE> reason{};
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_NOBODY, static_cast<long>(request.headers_only));
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "lungo/" LUNGO_VERSION);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kSilentSeconds);
  curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  if (const std::string certificates = hub_variable("SSL_CERT_FILE"); !certificates.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, certificates.c_str());
  if (!request.bearer_token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.bearer_token.c_str());
  }

  const CURLcode result = curl_easy_perform(curl);
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (result != CURLE_OK && !transfer.was_stopped) {
    throw HubUnavailable(
        fmt::format("the connection to {} failed ({})", visible(origin_of(request.url)),
                    visible(reason[0] != 0 ? reason.data() : curl_easy_strerror(result))));
  }
  const char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) transfer.response.redirect = redirect;
  return std::move(transfer.response);
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    std::string copy = text != nullptr ? text : "";
    curl_free(text);
    return copy;
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return "";
  return fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT));
}

}  // namespace lungo::hub
