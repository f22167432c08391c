// What the log says of a conversion.
#include <fmt/core.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "datasets/convert.hpp"
#include "datasets/findings.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {

namespace {

void log_oddities_of(const ConvertReport& report, const ConvertOptions& options) {
  const auto phrase = [](const Oddity& tally, std::string_view trait) {
    return fmt::format("{} {}, such as {}", counted(tally.count, "image"), trait, tally.example);
  };
  if (!report.dropped.empty())
    log_warning({counted(std::ssize(report.dropped), "object") + " dropped", {}, report.dropped});
  if (report.annotated && report.objects == 0)
    log_warning({fmt::format("no image in `{}` has an object", visible(report.path))});
  if (report.other_size.count > 0 && !report.annotated) {
    log_warning({phrase(report.other_size, "not " + report.shape.str() + " like the first"),
                 {},
                 {},
                 "a batch needs one size: pass `--resize=WxH`, or set `crop_size` in the net"});
  }
  if (report.grey.count > 0 && !options.gray)
    log_info(phrase(report.grey, "in grey, which is read as three equal channels"));
  if (report.deep.count > 0) {
    log_info(phrase(report.deep,
                    fmt::format("of more than 8 bits, with {:g} as black and {:g} as white",
                                report.notes.pixel_range->black, report.notes.pixel_range->white)));
  }
  if (report.faint.count > 0) {
    log_warning(
        {phrase(report.faint, fmt::format("with under {} levels in that range", kFewestGoodLevels)),
         {},
         {},
         "`lungo inspect` lists their values, and `--pixel_range` sets another range"});
  }
  if (report.alpha.count > 0) log_info(phrase(report.alpha, "with transparency, which is ignored"));
  if (report.turned.count > 0) log_info(phrase(report.turned, "turned upright as EXIF says"));
  if (report.labelled_before_turn.count > 0)
    log_info(
        phrase(report.labelled_before_turn, "labelled before that turn, whose boxes follow it"));
  if (report.keypoints.count > 0)
    log_info(phrase(report.keypoints, "with keypoints, of which only the objects' boxes are kept"));
  if (report.empty.count > 0) log_info(phrase(report.empty, "kept without objects"));
  if (report.outside.count > 0) log_info(phrase(report.outside, "with a box past an edge"));
  if (report.rescaled.count > 0)
    log_info(phrase(report.rescaled, "labelled at another size, to which the boxes are relative"));
}

}  // namespace

void log_oddities(const std::vector<ConvertReport>& reports, const ConvertOptions& options) {
  std::vector<std::string> skipped;
  for (const ConvertReport& report : reports) {
    skipped.insert(skipped.end(), report.skipped.begin(), report.skipped.end());
    if (!repeats_its_halves(report.split, reports, &ConvertReport::split))
      log_oddities_of(report, options);
  }
  if (!skipped.empty())
    log_warning({counted(std::ssize(skipped), "bad image") + " left out", {}, skipped});
  std::vector<std::string> names = reports[0].notes.class_names;
  if (reports[0].annotated) names.erase(names.begin());
  for (const std::vector<int>& group : similar_names(names)) {
    const std::string first = visible(names[group[0]]);
    const std::string second = visible(names[group[1]]);
    log_warning({fmt::format("`{}` and `{}` are two classes", first, second),
                 {},
                 {},
                 fmt::format("if they are one, pass `--rename='{}={}'`", second, first)});
  }
}

}  // namespace lungo::datasets
