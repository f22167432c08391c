// Images of the latest test, with the predictions beside the ground truth.
#include "report/sections.hpp"

namespace lungo::report {
namespace {

Html image(const std::string& jpeg, const std::string& description) {
  return Html("<img src='data:image/jpeg;base64,{}' alt='{}'>", jpeg, description);
}

Html detected(const TestImage& one) {
  return Html(
      "<figure class='card'><figcaption><b>{}</b></figcaption><div class='pair'>"
      "<div>{}<p><b>Ground truth</b> {}</p></div><div>{}<p><b>Predicted</b> "
      "{}</p></div></div></figure>\n",
      one.title, image(one.image, one.ground_truth), one.ground_truth,
      image(one.detections, one.predicted), one.predicted);
}

Html classified(const TestImage& one) {
  return Html(
      "<figure class='card {}'>{}<p class='note'>{}</p><p>Ground truth <b>{}</b></p>"
      "<p class='verdict'>Predicted <b>{}</b> {}</p></figure>\n",
      one.is_wrong ? "wrong" : "right", image(one.image, one.ground_truth), one.title,
      one.ground_truth, one.predicted, one.is_wrong ? "✗" : "✓");
}

}  // namespace

Html images_section(const RunRecord& run) {
  const std::vector<TestImage>& images = run.test_details.images;
  if (images.empty()) return {};
  const bool detects = !images.front().detections.empty();
  Html cards;
  for (const TestImage& one : images) cards += detects ? detected(one) : classified(one);
  return section(fmt::format("Test images at iteration {}", run.test_details.iteration),
                 Html("<div class='{}'>{}</div>", detects ? "stack" : "thumbnails", cards));
}

}  // namespace lungo::report
