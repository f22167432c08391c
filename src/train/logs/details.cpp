#include "train/logs/details.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace lungo {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LayerMemory, name, type, weights, tops, in_forward, in_backward)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunDetails, net, device, last_iteration, memory, layers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClassCurve, output, label, overlap, precisions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestImage, title, ground_truth, predicted, image, detections,
                                   is_wrong)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestDetails, iteration, curves, images)

namespace {

namespace fs = std::filesystem;

constexpr const char* kRunFile = "run.details";
constexpr const char* kTestFile = "test.details";

void write_json(const fs::path& path, const nlohmann::json& json) {
  write_file(path, json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
             Replaces::locked_file());
}

template <typename Details>
std::optional<Details> read_json(const fs::path& path) {
  if (std::error_code ignored; !fs::exists(path, ignored)) return std::nullopt;
  try {
    return nlohmann::json::parse(read_file(path, "file", 256 * kMebibyte)).get<Details>();
  } catch (const nlohmann::json::exception&) {
    log_warning({fmt::format("`{}` is damaged or of another version, and is left out",
                             visible(path.string())),
                 {},
                 {},
                 "resume the run, which writes it again"});
    return std::nullopt;
  }
}

}  // namespace

void write_details(const std::string& folder, const RunDetails& details) {
  write_json(fs::path(folder) / kRunFile, details);
}

void write_details(const std::string& folder, const TestDetails& details) {
  write_json(fs::path(folder) / kTestFile, details);
}

std::optional<RunDetails> read_run_details(const std::string& folder) {
  return read_json<RunDetails>(fs::path(folder) / kRunFile);
}

std::optional<TestDetails> read_test_details(const std::string& folder) {
  return read_json<TestDetails>(fs::path(folder) / kTestFile);
}

}  // namespace lungo
