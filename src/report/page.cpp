#include "report/page.hpp"

#include <array>
#include <ctime>

#include "base/units.hpp"
#include "report/sections.hpp"
#include "report/style.hpp"

namespace lungo::report {
namespace {

constexpr int kMostScoreTiles = 4;

std::string date_of(double seconds) {
  const auto time = static_cast<std::time_t>(seconds > 0 && seconds < 1e11 ? seconds : 0);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M UTC", gmtime_r(&time, &parts));
  return text.data();
}

Html tiles_of(const RunRecord& run) {
  std::string progress = std::to_string(run.latest ? run.latest->iteration : 0);
  if (run.details) progress += fmt::format(" of {}", run.details->last_iteration);
  Html tiles = tile("Iteration", progress);
  for (const Scalar::Kind kind : {Scalar::Kind::kLoss, Scalar::Kind::kTestOutput}) {
    if (!run.curves.contains(kind)) continue;
    int count = 0;
    for (const auto& [tag, points] : run.curves.at(kind)) {
      if (++count > kMostScoreTiles) break;
      tiles += tile(kind == Scalar::Kind::kLoss ? "Loss" : tag, short_number(points.back().y));
    }
  }
  if (run.details) tiles += tile("Memory", format_bytes(run.details->memory));
  return Html("<div class='tiles'>{}</div>\n", tiles);
}

}  // namespace

std::string page_of(const Subject& subject) {
  const std::optional<RunRecord>& run = subject.run;
  std::string title = run ? "A run" : subject.name;
  if (run && run->details && !run->details->net.empty()) title = run->details->net;
  Html body("<h1>{}</h1>\n", title);
  if (run) {
    body +=
        Html("<p class='note'>{}{} · {}</p>\n", run->folder,
             run->details ? " · " + run->details->device : "",
             run->latest ? "last written " + date_of(run->latest->time) : "nothing is logged yet");
  }
  if (subject.tested) {
    for (const auto part : {score_tiles, thresholds_section, lost_ap_section, confusion_section,
                            worst_section, suspects_section})
      body += part(*subject.tested);
  }
  if (!run) return whole_page(title, body);
  body += subject.tested ? section("The run", tiles_of(*run)) : tiles_of(*run);
  for (const auto part :
       {training_section, tests_section, classes_section, images_section, memory_section}) {
    // The latest test gives way to that of the best weights.
    if (!subject.tested || (part != classes_section && part != images_section)) body += part(*run);
  }
  return whole_page(title, body);
}

std::string whole_page(const std::string& title, const Html& body) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
      "<meta http-equiv='Content-Security-Policy' {}\n"
      "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
      "{}\n<style>{}</style></head>\n<body>\n{}</body></html>\n",
      kPageMark, Html("<title>{} · Lungo</title>", title).str(), kStyle, body.str());
}

}  // namespace lungo::report
