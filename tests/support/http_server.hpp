// A web server on 127.0.0.1, whose answers a test writes.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace lungo::test {

/// `headers` are lines that each end in "\r\n".
std::string http_response(int status, const std::string& headers, const std::string& body = "");

class HttpServer {
 public:
  /// From the text of a request to that of its response.
  using Answer = std::function<std::string(const std::string&)>;

  HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  const std::string& url() const { return url_; }
  void answer(Answer answer);
  void answer(const std::string& response);
  /// Those since the last call, one after the other.
  std::string take_requests();
  /// From now on, connections are refused.
  void stop();

 private:
  void serve(int connection);

  int listener_;
  std::string url_;
  std::mutex mutex_;
  Answer answer_;
  std::string requests_;
  std::thread thread_;
};

}  // namespace lungo::test
