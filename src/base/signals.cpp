#include "base/signals.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>

namespace lungo {
namespace {

// A handler may neither lock nor allocate. Files past this many are removed by destructors alone.
std::array<std::atomic<const char*>, 64> temporary_paths;

std::atomic<int> deferred_signal;

void replace_path(const char* from, const char* to) {
  for (auto& entry : temporary_paths) {
    const char* expected = from;
    if (entry.compare_exchange_strong(expected, to)) return;
  }
}

void remove_files_and_end(int signal) {
  for (const auto& entry : temporary_paths) {
    if (const char* path = entry.load()) unlink(path);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

SignalsBlocked::SignalsBlocked() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
}

SignalsBlocked::~SignalsBlocked() {
  pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
}

StopDeferred::StopDeferred() {
  // Without SA_RESTART: a read of a silent pipe must return, to see that it is asked.
  struct sigaction deferring {};
  deferring.sa_handler = [](int asked) { deferred_signal = asked; };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction current {};
    sigaction(signal, nullptr, &current);
    previous_[signal] = current.sa_handler;
    if (current.sa_handler != SIG_IGN) sigaction(signal, &deferring, nullptr);
  }
}

StopDeferred::~StopDeferred() {
  for (const auto& [signal, handler] : previous_) std::signal(signal, handler);
  if (const int signal = deferred_signal.exchange(0)) std::raise(signal);
}

bool StopDeferred::is_asked() {
  return deferred_signal != 0;
}

TemporaryFile::TemporaryFile(std::string path) : path_(std::move(path)) {
  replace_path(nullptr, path_.c_str());
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ}) {
    struct sigaction current {};
    sigaction(signal, nullptr, &current);
    if (current.sa_handler == SIG_DFL) std::signal(signal, remove_files_and_end);
  }
}

TemporaryFile::~TemporaryFile() {
  unlink(path_.c_str());
  replace_path(path_.c_str(), nullptr);
}

}  // namespace lungo
