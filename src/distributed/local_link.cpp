// Workers on one machine, without MPI: forked processes, with a socket between each two.
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <utility>

#include "distributed/link.hpp"
#include "lungo/error.hpp"

namespace lungo {
namespace {

// In memory that the workers share.
struct Pulse {
  std::atomic<Index> beats;
  std::atomic<Index> progress;
};

void require_of_system(bool holds) {
  if (holds) return;
  throw Error(fmt::format("cannot start the workers: {}", std::strerror(errno)),
              "raise the limits on processes and open files, as with `ulimit`");
}

// A socket fails when the other worker has gone. The supervisor then names it, and ends this one.
template <typename Bytes, typename Move>
void move_all(Bytes* bytes, std::size_t count, const Move& move) {
  while (count > 0) {
    const ssize_t moved = move(bytes, count);
    if (moved < 0 && errno == EINTR) continue;
    while (moved <= 0) pause();
    bytes += moved;
    count -= moved;
  }
}

class LocalLink : public Link {
 public:
  LocalLink(int worker, std::vector<int> sockets, Pulse* pulses)
      : worker_(worker), sockets_(std::move(sockets)), pulses_(pulses), seen_(sockets_.size()) {}

  Seat seat() const override { return {worker_, workers(), worker_, workers()}; }

  // They speak in turn, so that no two wait for each other to read.
  std::vector<std::string> gather(const std::string& own) override {
    std::vector<std::string> messages(workers());
    for (int speaker = 0; speaker < workers(); ++speaker) {
      messages[speaker] = speaker == worker_ ? tell_all(own) : hear(speaker);
    }
    return messages;
  }

  void sum(std::span<float> values) override {
    const auto messages = gather({reinterpret_cast<char*>(values.data()), values.size_bytes()});
    std::ranges::fill(values, 0.0F);
    std::vector<float> addend(values.size());
    for (const std::string& message : messages) {
      std::memcpy(addend.data(), message.data(), values.size_bytes());
      std::ranges::transform(values, addend, values.begin(), std::plus());
    }
  }

  std::vector<std::optional<Index>> beat(Index progress) override {
    pulses_[worker_].progress = progress;
    ++pulses_[worker_].beats;
    std::vector<std::optional<Index>> heard(workers());
    for (int other = 0; other < workers(); ++other) {
      const Index beats = pulses_[other].beats;
      if (std::exchange(seen_[other], beats) != beats) heard[other] = pulses_[other].progress;
    }
    return heard;
  }

 private:
  int workers() const { return static_cast<int>(sockets_.size()); }

  const std::string& tell_all(const std::string& message) const {
    const std::size_t size = message.size();
    for (const int socket : sockets_) {
      if (socket < 0) continue;
      const auto put = [&](const char* from, std::size_t count) {
        return send(socket, from, count, MSG_NOSIGNAL);
      };
      move_all(reinterpret_cast<const char*>(&size), sizeof size, put);
      move_all(message.data(), size, put);
    }
    return message;
  }

  std::string hear(int speaker) const {
    const auto get = [&](char* to, std::size_t count) {
      return recv(sockets_[speaker], to, count, 0);
    };
    std::size_t size = 0;
    move_all(reinterpret_cast<char*>(&size), sizeof size, get);
    std::string message(size, '\0');
    move_all(message.data(), size, get);
    return message;
  }

  int worker_;
  std::vector<int> sockets_;
  Pulse* pulses_;
  std::vector<Index> seen_;
};

// A worker that exits has said why. One that is killed cannot.
[[noreturn]] void end_job(const std::vector<pid_t>& workers, pid_t failed, int status) {
  for (const pid_t other : workers) {
    if (other != failed && other > 0) kill(other, SIGKILL);
  }
  while (wait(nullptr) > 0) continue;
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  const Error error(fmt::format("worker {} (process {}) has died: {}",
                                std::ranges::find(workers, failed) - workers.begin(), failed,
                                strsignal(WTERMSIG(status))),
                    "go on from the newest snapshot with `--snapshot=auto`");
  fmt::print(stderr, "{}\n", error.what());
  _exit(1);
}

[[noreturn]] void supervise(std::vector<pid_t> workers, const sigset_t& signals) {
  while (std::ranges::any_of(workers, [](pid_t worker) { return worker > 0; })) {
    const int signal = sigwaitinfo(&signals, nullptr);
    if (signal > 0 && signal != SIGCHLD && workers[0] > 0) kill(workers[0], signal);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (status != 0) end_job(workers, ended, status);
      std::ranges::replace(workers, ended, 0);
    }
  }
  _exit(0);
}

}  // namespace

std::unique_ptr<Link> fork_workers(int workers) {
  void* pulses = mmap(nullptr, workers * sizeof(Pulse), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require_of_system(pulses != MAP_FAILED);
  std::vector<std::vector<int>> sockets(workers, std::vector<int>(workers, -1));
  for (int one = 0; one < workers; ++one) {
    for (int other = 0; other < one; ++other) {
      std::array<int, 2> ends{};
      require_of_system(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
      sockets[one][other] = ends[0];
      sockets[other][one] = ends[1];
    }
  }

  sigset_t signals;
  sigset_t usual;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, &usual);
  std::vector<pid_t> processes;
  for (int worker = 0; worker < workers; ++worker) {
    processes.push_back(fork());
    require_of_system(processes.back() >= 0);
    if (processes.back() > 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &usual, nullptr);
    return std::make_unique<LocalLink>(worker, sockets[worker], static_cast<Pulse*>(pulses));
  }
  supervise(std::move(processes), signals);
}

}  // namespace lungo
