#include "train/logs/entry.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/number.hpp"
#include "base/text.hpp"
#include "eval/score_json.hpp"

namespace lungo {
namespace {

constexpr Index kMostLogBytes = Index{4} << 30;

std::optional<int> count_in_json(const nlohmann::json& value) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > std::numeric_limits<int>::max())
    return std::nullopt;
  return value.get<int>();
}

// 0.1F as 0.1, and not as 0.10000000149011612.
double as_printed(double value) {
  if (!(std::abs(value) <= std::numeric_limits<float>::max())) return value;
  return parse_number<double>(fmt::format("{}", static_cast<float>(value))).value_or(value);
}

void add_breakdown(const std::string& tag, const Breakdown& breakdown, std::vector<Scalar>& all) {
  for (const Breakdown::Figure& figure : breakdown.figures)
    all.push_back({Scalar::Kind::kBreakdown, fmt::format("{}/{}", tag, figure.key), figure.value});
  for (const ClassResult& one : breakdown.classes) {
    if (one.objects == 0) continue;
    all.push_back({Scalar::Kind::kBreakdown, fmt::format("{}/ap/{} {}", tag, one.label, one.name),
                   one.average_precision});
  }
}

}  // namespace

std::optional<LogEntry> LogEntry::parse(std::string_view line) try {
  const nlohmann::json json = nlohmann::json::parse(line);
  const std::optional<int> iteration = count_in_json(json.at("iteration"));
  if (!iteration) return std::nullopt;
  LogEntry entry{*iteration, json.at("time").get<double>()};
  entry.scores = scores_in_json(json);
  if (json.contains("test_net")) {
    entry.test_net = count_in_json(json.at("test_net"));
    if (!entry.test_net) return std::nullopt;
  } else {
    entry.loss = number_in_json(json.at("loss"));
    entry.learning_rate = number_in_json(json.at("lr"));
  }
  return entry;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

std::string LogEntry::line() const {
  std::vector<Score> shown;
  for (const Score& score : scores) {
    if (score.values.size() > Score::kMostShown) continue;
    for (double& value : shown.emplace_back(score).values) value = as_printed(value);
  }
  nlohmann::ordered_json json = {{"iteration", iteration}, {"time", time}};
  if (test_net) {
    json["test_net"] = *test_net;
  } else {
    json["loss"] = as_printed(loss);
    json["lr"] = as_printed(learning_rate);
  }
  json["outputs"] = scores_as_json(shown);
  return with_breakdowns(std::move(json), shown)
             .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) +
         '\n';
}

std::vector<Scalar> LogEntry::scalars() const {
  std::vector<Scalar> all;
  if (!test_net)
    all = {{Scalar::Kind::kLoss, "loss", loss}, {Scalar::Kind::kLearningRate, "lr", learning_rate}};
  const Scalar::Kind kind = test_net ? Scalar::Kind::kTestOutput : Scalar::Kind::kTrainOutput;
  std::string net = test_net ? "test" : "train";
  if (test_net > 0) net += std::to_string(*test_net);
  for (const Score& score : scores) {
    const std::string tag = fmt::format("{}/{}", net, score.name);
    for (std::size_t i = 0; i < score.values.size(); ++i) {
      all.push_back(
          {kind, score.values.size() == 1 ? tag : fmt::format("{}/{}", tag, i), score.values[i]});
    }
    if (score.breakdown) add_breakdown(tag, *score.breakdown, all);
  }
  return all;
}

std::vector<Diagnostic> read_log(const std::string& path,
                                 const std::function<void(LogEntry, std::string_view)>& take) {
  const auto file = std::make_shared<SourceFile>(
      SourceFile{path, decode_text(read_file(path, "log", kMostLogBytes))});
  std::vector<Diagnostic> faults;
  std::string_view rest = file->text;
  for (int number = 1; !rest.empty(); ++number) {
    const std::size_t end = rest.find('\n');
    const std::string_view line = trimmed(rest.substr(0, end));
    rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
    if (std::optional<LogEntry> entry = LogEntry::parse(line)) {
      take(std::move(*entry), line);
    } else if (!line.empty() && end != std::string_view::npos) {
      const Location place{file, number};
      faults.push_back(
          {"this line is neither a step nor a test of a run's log", place, {}, "remove the line"});
    }
  }
  return faults;
}

}  // namespace lungo
