#include "support/http_server.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utility>

#include "base/log.hpp"

namespace lungo::test {

std::string http_response(int status, const std::string& headers, const std::string& body) {
  return fmt::format("HTTP/1.1 {} Status\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}",
                     status, body.size(), headers, body);
}

HttpServer::HttpServer() : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  LUNGO_CHECK(bind(listener_, any, size) == 0 && listen(listener_, 8) == 0 &&
              getsockname(listener_, any, &size) == 0);
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  answer(http_response(500, ""));
  thread_ = std::thread([this] {
    for (int connection; (connection = accept(listener_, nullptr, nullptr)) >= 0; close(connection))
      serve(connection);
  });
}

HttpServer::~HttpServer() {
  stop();
  close(listener_);
}

void HttpServer::answer(Answer answer) {
  const std::lock_guard lock(mutex_);
  answer_ = std::move(answer);
}

void HttpServer::answer(const std::string& response) {
  answer([response](const std::string& /*request*/) { return response; });
}

std::string HttpServer::take_requests() {
  const std::lock_guard lock(mutex_);
  return std::exchange(requests_, "");
}

void HttpServer::stop() {
  shutdown(listener_, SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
}

void HttpServer::serve(int connection) {
  std::string request;
  for (char next = 0; !request.ends_with("\r\n\r\n") && read(connection, &next, 1) == 1;)
    request += next;
  const std::lock_guard lock(mutex_);
  requests_ += request;
  std::string response = answer_(request);
  if (request.starts_with("HEAD")) response.resize(response.find("\r\n\r\n") + 4);
  send(connection, response.data(), response.size(), MSG_NOSIGNAL);
}

}  // namespace lungo::test
