// Highway includes this file again for each instruction set.
#include "data/augment/vector/pixel_runs.hpp"

#include <algorithm>
#include <array>

#include "base/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/augment/vector/pixel_runs.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lungo::augment::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Ints = hn::Rebind<std::int32_t, Floats>;
using Words = hn::Rebind<std::uint32_t, Floats>;
using Bytes = hn::Rebind<std::uint8_t, Floats>;
using Levels = hn::Vec<Floats>;
constexpr int kLanes = hn::MaxLanes(Floats());

// Some pixels with their channels apart. Parting and joining them is cheapest in whole vectors.
struct Planes {
  static constexpr Index kPixels = kSpareItems;
  using Whole = hn::ScalableTag<std::uint8_t>;

  HWY_INLINE void take(const std::uint8_t* pixels) {
    for (Index i = 0; i < kPixels; i += hn::MaxLanes(Whole())) {
      std::array<hn::Vec<Whole>, 3> own;
      hn::LoadInterleaved3(Whole(), pixels + 3 * i, own[0], own[1], own[2]);
      for (int c = 0; c < 3; ++c) hn::StoreU(own[c], Whole(), &levels[c][i]);
    }
  }
  HWY_INLINE void give(std::uint8_t* pixels, int channels = 3) const {
    if (channels == 1) {
      std::ranges::copy(levels[0], pixels);
      return;
    }
    for (Index i = 0; i < kPixels; i += hn::MaxLanes(Whole())) {
      hn::StoreInterleaved3(hn::LoadU(Whole(), &levels[0][i]), hn::LoadU(Whole(), &levels[1][i]),
                            hn::LoadU(Whole(), &levels[2][i]), Whole(), pixels + 3 * i);
    }
  }

  std::array<std::array<std::uint8_t, kPixels>, 3> levels;
};

HWY_INLINE Levels all(float value) {
  return hn::Set(Floats(), value);
}

HWY_INLINE Levels first_levels(hn::Vec<Bytes> bytes, const Recolouring& change) {
  const Levels lit = hn::ConvertTo(Floats(), hn::PromoteTo(Ints(), bytes)) + all(change.brightness);
  return hn::Min(hn::Min(hn::Max(lit, all(0)), all(255)) * all(change.first_contrast), all(255));
}

// A channel is at `value` within one sixth of a turn of its own hue, and lowest from two on.
HWY_INLINE hn::Vec<Bytes> level_at(Levels distance, Levels value, Levels chroma) {
  const Levels lack = hn::Min(hn::Max(distance - all(1), all(0)), all(1));
  return hn::DemoteTo(Bytes(), hn::NearestInt(value - chroma * lack));
}

// Hues count sixths of a turn here.
HWY_INLINE void recolour_vector(Planes& planes, Index i, const Recolouring& change) {
  const Levels blue = first_levels(hn::LoadU(Bytes(), &planes.levels[0][i]), change);
  const Levels green = first_levels(hn::LoadU(Bytes(), &planes.levels[1][i]), change);
  const Levels red = first_levels(hn::LoadU(Bytes(), &planes.levels[2][i]), change);
  const Levels value = hn::Max(hn::Max(blue, green), red);
  const Levels chroma = value - hn::Min(hn::Min(blue, green), red);

  const auto is_red = value == red;
  const auto is_green = value == green;
  const Levels along =
      hn::IfThenElse(is_red, green - blue, hn::IfThenElse(is_green, blue - red, red - green));
  const Levels start = hn::IfThenElse(is_red, hn::IfThenElseZero(green < blue, all(6)),
                                      hn::IfThenElse(is_green, all(2), all(4)));
  const Levels moved =
      hn::Max(start + along / hn::Max(chroma, all(1e-6F)) + all(change.hue / 30), all(0));
  const Levels hue = moved - all(6) * hn::Floor(moved * all(1.F / 6));

  const Levels highest = value * all(change.last_contrast);
  const Levels range = hn::Min(chroma * all(change.saturation), value) * all(change.last_contrast);
  hn::StoreU(level_at(hn::Abs(hue - all(4)), highest, range), Bytes(), &planes.levels[0][i]);
  hn::StoreU(level_at(hn::Abs(hue - all(2)), highest, range), Bytes(), &planes.levels[1][i]);
  hn::StoreU(level_at(all(3) - hn::Abs(hue - all(3)), highest, range), Bytes(),
             &planes.levels[2][i]);
}

// The change is a copy, so that no store can seem to alter it.
void recolour_run(std::uint8_t* pixels, Index count, Recolouring change) {
  std::array<std::uint8_t, 3 * Planes::kPixels> rest{};
  for (Index first = 0; first < count; first += Planes::kPixels) {
    std::uint8_t* own = pixels + 3 * first;
    const bool is_whole = first + Planes::kPixels <= count;
    if (!is_whole) std::copy(own, pixels + 3 * count, rest.begin());
    Planes planes;
    planes.take(is_whole ? own : rest.data());
    for (Index i = 0; i < Planes::kPixels; i += kLanes) recolour_vector(planes, i, change);
    planes.give(is_whole ? own : rest.data());
    if (!is_whole) std::copy_n(rest.begin(), 3 * (count - first), own);
  }
}

// Two channels have half of a word each, so that one product serves both.
HWY_INLINE hn::Vec<Words> blend(hn::Vec<Words> first, hn::Vec<Words> next, hn::Vec<Words> share) {
  const auto halves = hn::Set(Words(), 0x00FF00FF);
  const auto sums = (first & halves) * (hn::Set(Words(), 256) - share) + (next & halves) * share;
  return hn::ShiftRight<8>(sums + hn::Set(Words(), 0x00800080));
}

HWY_INLINE hn::Vec<Bytes> lowest_bytes(hn::Vec<Words> words) {
  return hn::U8FromU32(words & hn::Set(Words(), 255));
}

void blend_run(const std::uint8_t* row, const std::int32_t* offsets, const std::int32_t* shares,
               int count, int channels, std::uint8_t* pixels) {
  const auto* words = reinterpret_cast<const std::uint32_t*>(row);
  for (Index start = 0; start < count; start += Planes::kPixels) {
    Planes planes;
    for (Index i = 0; i < Planes::kPixels; i += kLanes) {
      const auto at = hn::LoadU(Ints(), offsets + start + i);
      const auto share = hn::BitCast(Words(), hn::LoadU(Ints(), shares + start + i));
      const auto first = hn::GatherOffset(Words(), words, at);
      const auto next = hn::GatherOffset(Words(), words, at + hn::Set(Ints(), channels));
      const auto outer = blend(first, next, share);
      const auto middle = blend(hn::ShiftRight<8>(first), hn::ShiftRight<8>(next), share);
      hn::StoreU(lowest_bytes(outer), Bytes(), &planes.levels[0][i]);
      hn::StoreU(lowest_bytes(middle), Bytes(), &planes.levels[1][i]);
      hn::StoreU(lowest_bytes(hn::ShiftRight<16>(outer)), Bytes(), &planes.levels[2][i]);
    }
    planes.give(pixels + channels * start, channels);
  }
}

void blend_four_run(std::array<const std::uint8_t*, 2> rows, Taps down, const std::int32_t* offsets,
                    std::array<const std::int32_t*, 2> across, int count, int channels,
                    std::uint8_t* pixels) {
  const auto* upper = reinterpret_cast<const std::int32_t*>(rows[0]);
  const auto* lower = reinterpret_cast<const std::int32_t*>(rows[1]);
  const auto byte = hn::Set(Ints(), 255);
  for (Index start = 0; start < count; start += Planes::kPixels) {
    Planes planes;
    for (Index i = 0; i < Planes::kPixels; i += kLanes) {
      const auto at = hn::LoadU(Ints(), offsets + start + i);
      const auto after = at + hn::Set(Ints(), channels);
      const auto left = hn::LoadU(Ints(), across[0] + start + i);
      const auto right = hn::LoadU(Ints(), across[1] + start + i);
      std::array<hn::Vec<Ints>, 4> corners = {
          hn::GatherOffset(Ints(), upper, at), hn::GatherOffset(Ints(), upper, after),
          hn::GatherOffset(Ints(), lower, at), hn::GatherOffset(Ints(), lower, after)};
      for (int c = 0; c < channels; ++c) {
        const auto above =
            hn::ShiftRight<4>((corners[0] & byte) * left + (corners[1] & byte) * right);
        const auto below =
            hn::ShiftRight<4>((corners[2] & byte) * left + (corners[3] & byte) * right);
        const auto sum = hn::ShiftRight<16>(above * hn::Set(Ints(), down.first)) +
                         hn::ShiftRight<16>(below * hn::Set(Ints(), down.next));
        hn::StoreU(hn::DemoteTo(Bytes(), hn::ShiftRight<2>(sum + hn::Set(Ints(), 2))), Bytes(),
                   &planes.levels[c][i]);
        for (hn::Vec<Ints>& corner : corners) corner = hn::ShiftRight<8>(corner);
      }
    }
    planes.give(pixels + channels * start, channels);
  }
}

void interleave_run(std::array<const std::uint8_t*, 3> planes, Index count, std::uint8_t* pixels) {
  Index i = 0;
  for (Planes some; i + Planes::kPixels <= count; i += Planes::kPixels) {
    for (int c = 0; c < 3; ++c) std::copy_n(planes[c] + i, Planes::kPixels, some.levels[c].data());
    some.give(pixels + 3 * i);
  }
  for (i *= 3; i < 3 * count; ++i) pixels[i] = planes[i % 3][i / 3];
}

void deinterleave_run(const std::uint8_t* pixels, Index count, std::uint8_t* planes) {
  Index i = 0;
  for (Planes some; i + Planes::kPixels <= count; i += Planes::kPixels) {
    some.take(pixels + 3 * i);
    for (int c = 0; c < 3; ++c) std::ranges::copy(some.levels[c], planes + c * count + i);
  }
  for (i *= 3; i < 3 * count; ++i) planes[i % 3 * count + i / 3] = pixels[i];
}

}  // namespace
}  // namespace lungo::augment::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lungo::augment {

HWY_EXPORT(recolour_run);
HWY_EXPORT(blend_run);
HWY_EXPORT(blend_four_run);
HWY_EXPORT(interleave_run);
HWY_EXPORT(deinterleave_run);

void recolour(std::uint8_t* pixels, Index count, const Recolouring& change) {
  HWY_DYNAMIC_DISPATCH(recolour_run)(pixels, count, change);
}

void blend_columns(const std::uint8_t* row, const std::int32_t* offsets, const std::int32_t* shares,
                   int count, int channels, std::uint8_t* pixels) {
  HWY_DYNAMIC_DISPATCH(blend_run)(row, offsets, shares, count, channels, pixels);
}

void blend_four(std::array<const std::uint8_t*, 2> rows, Taps down, const std::int32_t* offsets,
                std::array<const std::int32_t*, 2> across, int count, int channels,
                std::uint8_t* pixels) {
  HWY_DYNAMIC_DISPATCH(blend_four_run)(rows, down, offsets, across, count, channels, pixels);
}

void interleave(std::array<const std::uint8_t*, 3> planes, Index count, std::uint8_t* pixels) {
  HWY_DYNAMIC_DISPATCH(interleave_run)(planes, count, pixels);
}

void deinterleave(const std::uint8_t* pixels, Index count, std::uint8_t* planes) {
  HWY_DYNAMIC_DISPATCH(deinterleave_run)(pixels, count, planes);
}

}  // namespace lungo::augment
#endif
