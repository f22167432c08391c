// What the log says of a conversion.
#include <fmt/core.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "data/convert.hpp"

namespace lungo {

void log_oddities(const ConvertReport& report, const ConvertOptions& options) {
  const auto phrase = [](const Oddity& tally, std::string_view trait) {
    return fmt::format("{} {}, such as {}", counted(tally.count, "picture"), trait, tally.example);
  };
  if (!report.skipped.empty()) {
    log_warning({counted(static_cast<Index>(report.skipped.size()), "bad picture") + " left out",
                 {},
                 report.skipped});
  }
  if (!report.dropped.empty())
    log_warning({counted(std::ssize(report.dropped), "object") + " dropped", {}, report.dropped});
  if (report.annotated && report.objects == 0) log_warning({"no picture has an object"});
  if (report.other_size.count > 0 && !report.annotated) {
    log_warning({phrase(report.other_size, "not " + report.shape.str() + " like the first"),
                 {},
                 {},
                 "a batch needs one size: pass `--resize=WxH`, or set `crop_size` in the net"});
  }
  if (report.grey.count > 0 && !options.gray) {
    log_info(phrase(report.grey, report.encoding == Encoding::kOriginal
                                     ? "in grey"
                                     : "in grey and stored with three equal channels"));
  }
  if (report.alpha.count > 0) log_info(phrase(report.alpha, "with transparency, which is ignored"));
  if (report.turned.count > 0) log_info(phrase(report.turned, "turned upright as EXIF says"));
  if (report.empty.count > 0) log_info(phrase(report.empty, "kept without objects"));
  if (report.outside.count > 0) log_info(phrase(report.outside, "with a box past an edge"));
  if (report.rescaled.count > 0)
    log_info(phrase(report.rescaled, "labelled at another size, to which the boxes are relative"));
}

}  // namespace lungo
