#include "distributed/process_group.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "distributed/watchdog.hpp"

namespace lungo {
namespace {

Seat joined_seat;

std::string whereabouts() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return fmt::format("process {} on {}", getpid(), host.data());
}

}  // namespace

const Seat& process_seat() {
  return joined_seat;
}

ProcessGroup::ProcessGroup() = default;

ProcessGroup::ProcessGroup(std::unique_ptr<Link> link, double timeout_seconds)
    : link_(std::move(link)), seat_(link_->seat()) {
  joined_seat = seat_;
  if (workers() == 1) return;
  watchdog_ = std::make_unique<Watchdog>(*link_, timeout_seconds);
  watchdog_->set_whereabouts(gather(whereabouts()));
}

ProcessGroup::~ProcessGroup() = default;

void ProcessGroup::note_progress() {
  if (watchdog_) watchdog_->note_progress();
}

std::vector<std::string> ProcessGroup::gather(const std::string& own) {
  if (workers() == 1) return {own};
  note_progress();
  return link_->gather(own);
}

std::vector<std::vector<double>> ProcessGroup::gather(const std::vector<double>& own) {
  if (workers() == 1) return {own};
  const auto* first = reinterpret_cast<const char*>(own.data());
  std::vector<std::vector<double>> all;
  for (const std::string& bytes : gather(std::string(first, first + own.size() * sizeof(double)))) {
    std::ranges::copy(
        bytes, reinterpret_cast<char*>(all.emplace_back(bytes.size() / sizeof(double)).data()));
  }
  return all;
}

bool ProcessGroup::any(bool own) {
  return std::ranges::count(gather(std::string(own ? "y" : "n")), "y") > 0;
}

void ProcessGroup::sum(std::span<float> values) {
  if (workers() == 1) return;
  note_progress();
  link_->sum(values);
}

void ProcessGroup::finish() {
  any(false);
  watchdog_.reset();
  if (link_) link_->finish();
}

}  // namespace lungo
