#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/units.hpp"
#include "device/gpu.hpp"
#include "device_flags.hpp"
#include "flags.hpp"
#include "lungo/version.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

void print_survey_as_json(const std::string& cpu, const GpuSurvey& survey) {
  nlohmann::ordered_json result = {{"cpu", cpu},
                                   {"versions", nlohmann::ordered_json::object()},
                                   {"files", survey.files},
                                   {"cards", nlohmann::ordered_json::array()}};
  for (const auto& [library, version] : survey.versions) result["versions"][library] = version;
  for (const Gpu& gpu : survey.gpus) {
    result["cards"].push_back({{"name", gpu.name},
                               {"architecture", gpu.architecture},
                               {"multiprocessors", gpu.multiprocessors},
                               {"total_bytes", gpu.total_bytes},
                               {"free_bytes", gpu.free_bytes}});
  }
  if (survey.obstacle) result["obstacle"] = survey.obstacle->message;
  print_json(result);
}

void run_device_query(const Arguments& /*arguments*/) {
  if (flag_was_given("gpu")) open_device(device_options());
  GpuSurvey survey = survey_gpus();
  const Versions cpu_versions = cpu_library_versions();
  survey.versions.insert(survey.versions.begin(), cpu_versions.begin(), cpu_versions.end());
  survey.versions.insert(survey.versions.begin(), {"Lungo", LUNGO_VERSION});
  const std::string cpu = open_cpu({})->description();
  if (FLAGS_json) return print_survey_as_json(cpu, survey);

  for (const auto& [library, version] : survey.versions) fmt::print("{:<14}{}\n", library, version);
  for (const std::string& file : survey.files) fmt::print("{:<14}{}\n", "Loaded", file);
  fmt::print("\nIt can run on {}\n", cpu);
  for (std::size_t i = 0; i < survey.gpus.size(); ++i) {
    const Gpu& gpu = survey.gpus[i];
    fmt::print("and on GPU {}: {}, sm_{}, {} multiprocessors, {} free of {}\n", i, gpu.name,
               gpu.architecture, gpu.multiprocessors, format_bytes(gpu.free_bytes),
               format_bytes(gpu.total_bytes));
  }
  if (survey.obstacle) {
    fmt::print("but on no GPU, because {}\nhelp: {}\n", survey.obstacle->message,
               survey.obstacle->help);
  }
}

const RegisterVerb kDeviceQuery(
    {.name = "device_query",
     .summary = "Shows the GPUs, their memory and the libraries' versions.",
     .synopsis = "[--gpu=N, to fail unless that GPU opens]",
     .example = "lungo device_query",
     .flags = {"gpu", "json"},
     .run = run_device_query});

}  // namespace
}  // namespace lungo::tool
