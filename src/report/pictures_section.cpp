// Pictures of the latest test, with the predictions beside the truth.
#include "report/sections.hpp"

namespace lungo::report {
namespace {

Html image(const std::string& jpeg, const std::string& description) {
  return Html("<img src='data:image/jpeg;base64,{}' alt='{}'>", jpeg, description);
}

Html detected(const TestPicture& one) {
  return Html(
      "<figure class='card'><figcaption><b>{}</b></figcaption><div class='pair'>"
      "<div>{}<p><b>Truth</b> {}</p></div><div>{}<p><b>Predicted</b> {}</p></div></div></figure>\n",
      one.title, image(one.picture, one.truth), one.truth, image(one.detections, one.predicted),
      one.predicted);
}

Html classified(const TestPicture& one) {
  return Html(
      "<figure class='card {}'>{}<p class='note'>{}</p><p>Truth <b>{}</b></p>"
      "<p class='verdict'>Predicted <b>{}</b> {}</p></figure>\n",
      one.is_wrong ? "wrong" : "right", image(one.picture, one.truth), one.title, one.truth,
      one.predicted, one.is_wrong ? "✗" : "✓");
}

}  // namespace

Html pictures_section(const RunRecord& run) {
  const std::vector<TestPicture>& pictures = run.test_details.pictures;
  if (pictures.empty()) return {};
  const bool detects = !pictures.front().detections.empty();
  Html cards;
  for (const TestPicture& one : pictures) cards += detects ? detected(one) : classified(one);
  return section(fmt::format("Test pictures at iteration {}", run.test_details.iteration),
                 Html("<div class='{}'>{}</div>", detects ? "stack" : "thumbnails", cards));
}

}  // namespace lungo::report
