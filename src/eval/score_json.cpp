#include "eval/score_json.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

namespace lungo {
namespace {

// A number out of range must not be cast.
template <typename Whole>
Whole whole_at(const nlohmann::json& object, const char* key) {
  return static_cast<Whole>(object.at(key).get_ref<const nlohmann::json::number_unsigned_t&>());
}

Breakdown breakdown_in(const nlohmann::json& entry) {
  Breakdown breakdown{entry.at("convention").get<std::string>()};
  for (const auto& [key, value] : entry.items()) {
    if (value.is_number()) breakdown.figures.push_back({key, key, value.get<double>()});
  }
  if (!entry.contains("classes")) return breakdown;
  for (const nlohmann::json& one : entry.at("classes")) {
    breakdown.classes.push_back({whole_at<int>(one, "label"), one.at("name").get<std::string>(),
                                 whole_at<Index>(one, "objects"),
                                 whole_at<Index>(one, "detections"), number_in_json(one.at("ap"))});
  }
  return breakdown;
}

}  // namespace

nlohmann::ordered_json scores_as_json(const std::vector<Score>& scores) {
  nlohmann::ordered_json outputs = nlohmann::ordered_json::object();
  for (const Score& score : scores) {
    outputs[score.name] = score.values;
    if (score.values.size() == 1) outputs[score.name] = score.values[0];
  }
  return outputs;
}

nlohmann::ordered_json with_breakdowns(nlohmann::ordered_json result,
                                       const std::vector<Score>& scores) {
  for (const Score& score : scores) {
    if (!score.breakdown) continue;
    nlohmann::ordered_json& entry = result["evaluations"][score.name];
    entry["convention"] = score.breakdown->convention;
    for (const Breakdown::Figure& figure : score.breakdown->figures)
      entry[figure.key] = figure.value;
    for (const ClassResult& one : score.breakdown->classes) {
      entry["classes"].push_back({{"label", one.label},
                                  {"name", one.name},
                                  {"objects", one.objects},
                                  {"detections", one.detections},
                                  {"ap", one.average_precision}});
    }
  }
  return result;
}

double number_in_json(const nlohmann::json& value) {
  return value.is_null() ? NAN : value.get<double>();
}

std::vector<Score> scores_in_json(const nlohmann::json& result) {
  std::vector<Score> scores;
  for (const auto& [name, values] : result.at("outputs").items()) {
    Score& score = scores.emplace_back(Score{name});
    if (values.is_array()) {
      for (const nlohmann::json& value : values) score.values.push_back(number_in_json(value));
    } else {
      score.values = {number_in_json(values)};
    }
    if (result.contains("evaluations") && result.at("evaluations").contains(name))
      score.breakdown = breakdown_in(result.at("evaluations").at(name));
  }
  return scores;
}

}  // namespace lungo
