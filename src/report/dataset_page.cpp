#include "report/dataset_page.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "data/drawing.hpp"
#include "data/text_codes.hpp"
#include "report/html.hpp"
#include "report/page.hpp"

namespace lungo::report {
namespace {

using datasets::Catalog;
using datasets::Diagnosis;
using datasets::Finding;
using datasets::SplitCounts;

// Messages set names between backticks.
Html with_code(std::string_view text) {
  Html html;
  for (bool is_code = false; !text.empty(); is_code = !is_code) {
    const std::string part(text.substr(0, text.find('`')));
    html += is_code ? Html("<code>{}</code>", part) : Html("{}", part);
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return html;
}

std::string title_of(const SplitCounts& split) {
  return split.name.empty() ? "all" : split.name;
}

Html counts_table(const Catalog& catalog, const Diagnosis& diagnosis) {
  const std::vector<std::string>& names = catalog.survey().class_names;
  std::vector<std::string> heads = {"Class"};
  std::vector<std::vector<Html>> rows(names.size());
  for (std::size_t c = 0; c < names.size(); ++c) rows[c] = {Html("{}", names[c])};
  for (const SplitCounts& split : diagnosis.splits) {
    heads.push_back((catalog.has_objects() ? "Objects in " : "Images in ") + title_of(split));
    const Index most =
        names.empty() ? 1 : std::max<Index>(std::ranges::max(split.objects_by_class), 1);
    for (std::size_t c = 0; c < names.size(); ++c) {
      const Index count = split.objects_by_class[c];
      rows[c].push_back(
          bar(static_cast<double>(count) / static_cast<double>(most), std::to_string(count)));
    }
  }
  return Html("<div class='card'>{}</div>", table(heads, rows, 1));
}

// A histogram over width and height, with two cells for each doubling.
Html box_size_map(const Catalog& catalog, int input_size) {
  constexpr int kCell = 16;
  constexpr int kMargin = 44;
  const auto cell_of = [](float pixels) {
    return static_cast<int>(2 * std::log2(std::max(pixels, 1.F)));
  };
  const int cells = cell_of(static_cast<float>(input_size)) + 1;
  const int side = cells * kCell;
  std::map<std::pair<int, int>, Index> counts;
  Index most = 0;
  for (const Index i : catalog.whole()) {
    const datasets::SurveyedImage& image = catalog.survey().images[i];
    for (const datasets::SurveyedObject& object : image.objects) {
      const auto [width, height] = datasets::size_at_input(image, object, input_size);
      most = std::max(
          most,
          ++counts[{std::min(cell_of(width), cells - 1), std::min(cell_of(height), cells - 1)}]);
    }
  }
  if (counts.empty()) return {};
  Html marks;
  for (int cell = 0; cell <= cells; cell += 2) {
    const int at = cell * kCell;
    marks += Html(
        "<path class='grid' d='M{0} 0V{1}M0 {2}H{1}'/><text x='{0}' y='{3}'>{4}</text>"
        "<text x='-6' y='{5}' text-anchor='end'>{4}</text>",
        at, side, side - at, side + 16, 1 << cell / 2, side - at + 4);
  }
  const int too_small = cell_of(datasets::kSmallestBoxSide);
  for (const auto& [cell, count] : counts) {
    marks += Html(
        "<rect x='{}' y='{}' width='{}' height='{}' fill='{}' opacity='{:.2f}'>"
        "<title>{}</title></rect>",
        cell.first * kCell, side - (cell.second + 1) * kCell, kCell, kCell,
        std::min(cell.first, cell.second) < too_small ? "#d12f2f" : "#2f74d0",
        0.2 + 0.8 * std::log1p(count) / std::log1p(most), counted(count, "object"));
  }
  return Html(
      "<figure class='card'><figcaption><b>Box sizes</b> <span class='note'>in pixels, at an input "
      "of {0}; red is too small</span></figcaption><svg viewBox='{1} -10 {2} {2}' role='img' "
      "style='max-width:440px'>{3}<text x='{4}' y='{5}'>width</text>"
      "<text transform='rotate(-90)' x='-{4}' y='-32'>height</text></svg></figure>",
      input_size, -kMargin, side + kMargin + 16, marks, side / 2, side + 34);
}

// With its boxes, if its annotation can be read.
Html thumbnail(const Catalog& catalog, Index i) {
  constexpr int kLongerSide = 320;
  const datasets::Survey& survey = catalog.survey();
  const datasets::SurveyedImage& seen = survey.images[i];
  if (!seen.facts.size.known()) return {};
  Image image = with_longer_side(datasets::viewable_image(catalog, i), kLongerSide);
  if (catalog.has_objects() && seen.fault.empty()) {
    const datasets::ClassTable classes(survey.class_names, /*has_background*/ true);
    datasets::Remarks remarks;
    std::vector<Mark> marks;
    for (const Object& object :
         catalog.record(i, seen.facts.size, seen.facts.orientation, classes, remarks).objects) {
      marks.push_back(
          {object.box.scaled(static_cast<float>(image.width), static_cast<float>(image.height)),
           object.label, classes.names()[object.label]});
    }
    image = drawn(std::move(image), marks);
  }
  return Html("<img src='data:image/jpeg;base64,{0}' alt='{1}' title='{1}'>",
              to_base64(encode_jpeg(image, 75)), catalog.file(i));
}

// Every case is named, and the first ones are shown.
Html finding_section(const Catalog& catalog, const Finding& finding) {
  constexpr std::size_t kMostShown = 24;
  constexpr std::size_t kMostInEach = 4;
  Html shown;
  Html listed;
  for (std::size_t n = 0; n < finding.cases.size(); ++n) {
    const Finding::Case& one = finding.cases[n];
    if (n >= kMostShown) {
      listed += Html("<li>{}</li>\n", with_code(one.text));
      continue;
    }
    Html images;
    for (std::size_t p = 0; p < std::min(one.images.size(), kMostInEach); ++p)
      images += thumbnail(catalog, one.images[p]);
    shown += Html("<figure class='card'><div class='pair'>{}</div><p>{}</p></figure>\n", images,
                  with_code(one.text));
  }
  if (!listed.empty()) {
    listed = Html("<details class='card'><summary>{} more</summary><ul>{}</ul></details>",
                  finding.cases.size() - kMostShown, listed);
  }
  return Html("<h2>{}</h2>\n<p class='note'>{}</p><div class='columns finding'>{}</div>{}\n",
              with_code(finding.message), with_code(finding.help), shown, listed);
}

}  // namespace

std::string page_of(const Catalog& catalog, const Diagnosis& diagnosis, int input_size) {
  Html tiles;
  for (const SplitCounts& split : diagnosis.splits)
    tiles += tile("Images in " + title_of(split), std::to_string(split.images.size()));
  tiles += tile("Classes", std::to_string(catalog.survey().class_names.size()));
  tiles += tile("Findings", std::to_string(diagnosis.findings.size()));
  Html body("<h1>{}</h1>\n<div class='tiles'>{}</div>\n", with_code(catalog.title()), tiles);
  body +=
      section("Classes", Html("<div class='columns'>{}{}</div>", counts_table(catalog, diagnosis),
                              catalog.has_objects() ? box_size_map(catalog, input_size) : Html()));
  for (const Finding& finding : diagnosis.findings) body += finding_section(catalog, finding);
  return whole_page(catalog.parts()[0].path, body);
}

}  // namespace lungo::report
