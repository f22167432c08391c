// A tested model's mistakes in pictures. Boxes are SVG over the image, so names need no font of
// ours.
#include "base/text.hpp"
#include "data/augment/scene.hpp"
#include "data/text_codes.hpp"
#include "report/tested_model.hpp"

namespace lungo::report {
namespace {

using analysis::kNone;
using analysis::TestedImage;

// A part of an image, in the pixels of its labels, and what is drawn on it.
class Picture {
 public:
  Picture(const TestedImage& image, const Box& part) : image_(image), part_(part) {}

  /// `style` is a class of the style sheet.
  void outline(const Box& box, const char* style, const std::string& title) {
    marks_ += Html(
        "<rect class='{}' x='{:.1f}' y='{:.1f}' width='{:.1f}' "
        "height='{:.1f}'><title>{}</title></rect>",
        style, box.xmin, box.ymin, box.width(), box.height(), title);
  }
  void caption(const Box& box, const char* style, const std::string& text) {
    const float size = part_.width() / 42;
    outline(box, style, text);
    captions_ += Html(
        "<text class='{}' text-anchor='start' x='{:.1f}' y='{:.1f}' "
        "style='font-size:{:.2f}px;stroke-width:{:.2f}px'>{}</text>",
        style, std::min(box.xmin + size / 4, part_.xmax - 5 * size),
        std::max(box.ymin - size / 3, size), size, size / 4, text);
  }

  /// Its JPEG has a longer side of at most `side`.
  Html drawn(const StoredImages& images, int side) const {
    const std::optional<Image> stored = images.image(image_.record);
    if (!stored) return {};
    const augment::Rectangle cut =
        augment::pixels_of(part_.scaled(1.F / static_cast<float>(image_.width),
                                        1.F / static_cast<float>(image_.height)),
                           {stored->width, stored->height});
    Image shown = augment::resampled(*stored, cut, {cut.width, cut.height});
    if (std::max(cut.width, cut.height) > side) shown = with_longer_side(shown, side);
    constexpr int kQuality = 85;
    const std::string jpeg = to_base64(encode_jpeg(shown, kQuality));
    if (image_.width * image_.height == 1)
      return Html("<img src='data:image/jpeg;base64,{}' alt='{}'>", jpeg, image_.name);
    return Html(
        "<svg class='picture' viewBox='{0:.1f} {1:.1f} {2:.1f} {3:.1f}' role='img' "
        "aria-label='{4}'>"
        "<image x='{0:.1f}' y='{1:.1f}' width='{2:.1f}' height='{3:.1f}' "
        "preserveAspectRatio='none' "
        "href='data:image/jpeg;base64,{5}'/>{6}{7}</svg>",
        part_.xmin, part_.ymin, part_.width(), part_.height(), image_.name, jpeg, marks_,
        captions_);
  }

 private:
  const TestedImage& image_;
  Box part_;
  Html marks_;
  Html captions_;
};

Box whole_of(const TestedImage& image) {
  return {0, 0, static_cast<float>(image.width), static_cast<float>(image.height)};
}

// A square around the box, with some of its surroundings.
Box surroundings_of(const Box& box, const TestedImage& image) {
  const Box whole = whole_of(image);
  const float side = std::max({1.8F * box.width(), 1.8F * box.height(), whole.width() / 10});
  const float width = std::min(side, whole.width());
  const float height = std::min(side, whole.height());
  const float left = std::clamp(box.centre_x() - width / 2, 0.F, whole.width() - width);
  const float top = std::clamp(box.centre_y() - height / 2, 0.F, whole.height() - height);
  return {left, top, left + width, top + height};
}

constexpr int kThumbnailSide = 200;

Html suspect_card(const TestedModel& model, const analysis::Suspect& suspect) {
  const analysis::Evidence& evidence = model.analysis.evidence;
  const TestedImage& image = evidence.images[suspect.image];
  const Box box = enclosure(suspect.label ? suspect.label->box : suspect.found->box,
                            suspect.found ? suspect.found->box : suspect.label->box);
  Picture picture(image, surroundings_of(box, image));
  if (suspect.found)
    picture.outline(suspect.found->box, "false", model.analysis.name_of(suspect.found->label));
  if (suspect.label)
    picture.outline(suspect.label->box, "label", model.analysis.name_of(suspect.label->label));
  return Html(
      "<figure class='card suspect'>{}<p><b>{}</b></p><p class='note'>{}{} · {:.2f}</p></figure>\n",
      picture.drawn(*model.images, kThumbnailSide), suspect.describe(evidence.class_names),
      image.name,
      evidence.detects ? fmt::format(" at {:.0f}, {:.0f}", box.centre_x(), box.centre_y()) : "",
      suspect.suspicion);
}

Html worst_detected(const TestedModel& model, const analysis::WorstImage& worst) {
  constexpr int kSide = 720;
  const analysis::Analysis& analysis = model.analysis;
  const TestedImage& image = analysis.evidence.images[worst.image];
  Picture picture(image, whole_of(image));
  for (const analysis::Pairing& pair : worst.pairings) {
    const std::string labelled =
        pair.label == kNone ? "" : analysis.name_of(image.labels[pair.label].label);
    if (pair.found == kNone) {
      picture.caption(image.labels[pair.label].box, "label", "missed " + labelled);
      continue;
    }
    const analysis::Found& found = image.found[pair.found];
    const std::string given = fmt::format("{} {:.2f}", analysis.name_of(found.label), found.score);
    if (pair.label != kNone)
      picture.outline(image.labels[pair.label].box, pair.is_right ? "label found" : "label",
                      labelled);
    if (pair.is_right) {
      picture.outline(found.box, "found", given);
    } else {
      picture.caption(found.box, "false",
                      labelled.empty() ? given : fmt::format("{}, not {}", given, labelled));
    }
  }
  return Html(
      "<figure class='card'><figcaption><b>{}</b> <span "
      "class='note'>{}</span></figcaption>{}</figure>\n",
      image.name, counted(worst.mistakes, "mistake"), picture.drawn(*model.images, kSide));
}

Html worst_classified(const TestedModel& model, const analysis::WorstImage& worst) {
  const TestedImage& image = model.analysis.evidence.images[worst.image];
  return Html(
      "<figure class='card wrong'>{}<p class='note'>{}</p><p>Ground truth <b>{}</b></p><p "
      "class='verdict'>Predicted <b>{}</b> {:.2f}</p></figure>\n",
      Picture(image, whole_of(image)).drawn(*model.images, kThumbnailSide), image.name,
      model.analysis.name_of(image.labels[0].label), model.analysis.name_of(image.found[0].label),
      image.found[0].score);
}

template <typename Item>
Html first_cards(const TestedModel& model, const std::vector<Item>& items, std::size_t most,
                 Html (*card)(const TestedModel&, const Item&)) {
  Html cards;
  for (std::size_t i = 0; i < std::min(items.size(), most); ++i) cards += card(model, items[i]);
  return cards;
}

}  // namespace

Html suspects_section(const TestedModel& model) {
  constexpr std::size_t kMostShown = 40;
  const auto& suspects = model.analysis.suspects;
  if (suspects.empty()) return {};
  return section(
      "Labels to check",
      Html("<p class='lead'>The model disagrees with these labels. The figure after each is its "
           "suspicion, from 0.5 to 1. {}{}</p><div class='thumbnails'>{}</div>",
           model.analysis.evidence.detects ? "A label is dashed and orange, and a detection red. "
                                           : "",
           suspects.size() > kMostShown
               ? Html("<code>lungo test --json</code> lists all {}.", suspects.size())
               : Html(),
           first_cards(model, suspects, kMostShown, suspect_card)));
}

Html worst_section(const TestedModel& model) {
  const auto& worst = model.analysis.worst;
  if (worst.empty()) return {};
  if (!model.analysis.evidence.detects)
    return section("The surest mistakes", Html("<div class='thumbnails'>{}</div>",
                                               first_cards(model, worst, 24, worst_classified)));
  return section("The worst images",
                 Html("<p class='lead'>Labels are dashed, and detections solid. What is right is "
                      "green, a label that is not found orange, and a wrong detection red.</p><div "
                      "class='columns'>{}</div>",
                      first_cards(model, worst, 8, worst_detected)));
}

}  // namespace lungo::report
