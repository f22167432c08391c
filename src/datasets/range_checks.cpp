#include "datasets/range_checks.hpp"

#include <fmt/core.h>

#include <map>

#include "base/text.hpp"

namespace lungo::datasets {

std::optional<PixelRange> given_range(const Catalog& catalog,
                                      const std::optional<PixelRange>& asked) {
  const std::optional<PixelRange> stored = catalog.stored_range();
  if (!stored || asked.value_or(*stored) == stored) return stored ? stored : asked;
  throw Error(fmt::format("an LMDB of {} was brought to 8 bits by the range {}, and not by {}",
                          catalog.title(), pixel_range_text(*stored), pixel_range_text(*asked)),
              "convert the images that it was made of, in its place");
}

void require_contrast(const Catalog& catalog, const std::set<Index>& images,
                      const PixelRange& range) {
  constexpr int kFewestLevels = 8;
  std::map<const Part*, Indices> flattened;
  std::map<const Part*, std::size_t> deep;
  for (const Index i : images) {
    const std::optional<PixelRange>& values = catalog.survey().images[i].facts.deep_values;
    if (!values) continue;
    ++deep[&catalog.part_of(i)];
    if (levels_left(range, *values) < kFewestLevels) flattened[&catalog.part_of(i)].push_back(i);
  }
  for (const auto& [part, some] : flattened) {
    if (2 * some.size() < deep[part]) continue;
    throw Error(
        fmt::format(
            "the range {} leaves no contrast to {} of `{}`, such as {}, which has the values {}",
            pixel_range_text(range), counted(std::ssize(some), "image"), part->path,
            catalog.describe(some[0]),
            pixel_range_text(*catalog.survey().images[some[0]].facts.deep_values)),
        "bring the images to one scale, or pass `--pixel_range` as the values that matter");
  }
}

void require_stored_range_to_fit(const Catalog& catalog, Index i, const PixelRange& values) {
  const std::optional<PixelRange> stored = catalog.stored_range();
  if (!stored || nearly_spans(*stored, values)) return;
  throw Error(fmt::format("{} has the values {}, which the LMDB's range of {} would clip",
                          catalog.describe(i), pixel_range_text(values), pixel_range_text(*stored)),
              fmt::format("convert the old images and the new together, or pass "
                          "`--pixel_range={}` to clip them",
                          pixel_range_text(*stored)));
}

}  // namespace lungo::datasets
