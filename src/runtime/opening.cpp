#include "runtime/opening.hpp"

#include "base/log.hpp"
#include "device/gpu.hpp"
#include "format/plugins.hpp"
#include "format/prototxt.hpp"

namespace lungo {

Params read_lone_net(const std::string& path, const std::string& settings,
                     bool ignore_unknown_fields) {
  PrototxtReader reader(settings, ignore_unknown_fields);
  Params net = reader.read_net(path);
  reader.require_settings_used();
  return net;
}

NetState state_of(const Params& net, Phase phase, std::optional<int> level,
                  const std::vector<std::string>& stages) {
  NetState state;
  state.merge(net.child("state"));
  state.phase = phase;
  state.level = level.value_or(state.level);
  state.stages.insert(state.stages.end(), stages.begin(), stages.end());
  return state;
}

std::unique_ptr<Backend> open_embedded_device(std::optional<int> gpu, int threads) {
  start_log("lungo");
  load_plugins_from_environment();
  return gpu ? open_gpu(*gpu, {.threads = threads}) : open_cpu({.threads = threads});
}

}  // namespace lungo
