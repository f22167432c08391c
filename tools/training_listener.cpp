#include "training_listener.hpp"

#include <gflags/gflags.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "device/alignment.hpp"
#include "eval/score_json.hpp"
#include "verb.hpp"

DEFINE_int32(listener, -1, "For `lungo.train` in Python: the descriptor of a socket to report to");

namespace lungo::tool {
namespace {

bool send_status(const TrainingStatus& status) {
  nlohmann::ordered_json event = {{"iteration", status.iteration},
                                  {"iterations", status.last_iteration},
                                  {"loss", status.recent_loss()}};
  if (status.ends_epoch()) {
    event.update({{"epoch", divide_up(status.iteration, status.steps_in_epoch)},
                  {"epochs", divide_up(status.last_iteration, status.steps_in_epoch)},
                  {"scores", scores_as_json(status.scores)}});
  }
  const std::string line =
      event.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  if (TEMP_FAILURE_RETRY(send(FLAGS_listener, line.data(), line.size(), MSG_NOSIGNAL)) < 0)
    return false;
  char answer = 0;
  return !status.ends_epoch() ||
         (TEMP_FAILURE_RETRY(recv(FLAGS_listener, &answer, 1, 0)) == 1 && answer == 'y');
}

}  // namespace

std::function<bool(const TrainingStatus&)> listener_in_flag() {
  using Clock = std::chrono::steady_clock;
  if (!flag_was_given("listener")) return nullptr;
  return [sent = Clock::time_point()](const TrainingStatus& status) mutable {
    if (!status.ends_epoch() && Clock::now() - sent < std::chrono::milliseconds(250)) return true;
    sent = Clock::now();
    return send_status(status);
  };
}

}  // namespace lungo::tool
