#include "layers/yolo/heads.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "graph/channel_fault.hpp"

namespace lungo::yolo {
namespace {

Head read_head(const Heads& heads, const Params& params) {
  Head head =
      heads.make_head(params.list<int>("mask"), params.get<float>("stride"), params.where());
  if (params.has("stride_y")) head.stride_y = params.get<float>("stride_y");
  head.scale_x_y = params.get<float>("scale_x_y");
  head.new_coords = params.get<bool>("new_coords");
  head.gaussian = params.get<bool>("gaussian");
  if (!(head.stride_y > 0)) {
    throw Error(params.where("stride_y"), fmt::format("`stride_y` cannot be {}", head.stride_y),
                "say how many rows of the input a cell spans");
  }
  if (!(head.scale_x_y >= 1 && head.scale_x_y <= 4)) {
    throw Error(params.where("scale_x_y"), fmt::format("`scale_x_y` cannot be {}", head.scale_x_y),
                "give a number from 1 to 4");
  }
  if (head.new_coords && (head.gaussian || heads.softmax)) {
    throw Error(params.where("new_coords"),
                "`new_coords` goes with neither `gaussian` nor `softmax`", "remove one of them");
  }
  return head;
}

}  // namespace

Anchors Heads::read_anchors(const Params& params, const char* field) {
  const std::vector<float> sides = params.list<float>(field);
  const bool are_sizes =
      std::all_of(sides.begin(), sides.end(), [](float side) { return side > 0 && side < 1e6F; });
  if (sides.empty() || sides.size() % 2 == 1 || sides.size() / 2 > kMostAnchors || !are_sizes) {
    throw Error(
        params.where(field),
        fmt::format("its {} of `{}` are not the sizes of anchors",
                    counted(std::ssize(sides), "value"), field),
        fmt::format("give a width and a height above 0 for each of 1 to {} anchors", kMostAnchors));
  }
  Anchors read{static_cast<int>(sides.size() / 2)};
  for (std::size_t i = 0; i < sides.size() / 2; ++i) {
    read.widths[i] = sides[2 * i];
    read.heights[i] = sides[2 * i + 1];
  }
  return read;
}

Head Heads::make_head(const std::vector<int>& mask, float stride, const Location& where) const {
  const auto is_absent = [&](int anchor) { return anchor >= anchors.count; };
  if (mask.empty() || std::ssize(mask) > anchors.count || std::ranges::any_of(mask, is_absent)) {
    throw Error(where,
                fmt::format("a head's `mask` does not choose among its {}",
                            counted(anchors.count, "anchor")),
                fmt::format("list the head's anchors, by numbers from 0 to {}", anchors.count - 1));
  }
  if (!(stride > 0))
    throw Error(where, "a head has no stride", "say how many pixels of the input a cell spans");
  Head head{.anchors = static_cast<int>(mask.size()), .stride = stride, .stride_y = stride};
  std::copy(mask.begin(), mask.end(), head.mask.begin());
  return head;
}

Heads Heads::read(const Params& params, int bottoms) {
  Heads heads{.classes = params.get<Index>("classes"),
              .anchors = read_anchors(params, "anchor"),
              .softmax = params.get<bool>("softmax"),
              .first_label = params.get<int>("first_label")};
  if (heads.classes < 1)
    throw Error(params.where("classes"), "it has no `classes`", "count them, without a background");
  if (params.size("head") != bottoms) {
    throw Error(params.where("head"),
                fmt::format("it has {} of predictions, and {}", counted(bottoms, "bottom"),
                            counted(params.size("head"), "`head`")),
                "give a `head` for each, in the same order");
  }
  for (const Params& head : params.children("head")) heads.list.push_back(read_head(heads, head));
  return heads;
}

void Heads::require_fit(std::span<const Shape> inputs) const {
  std::vector<ChannelFault::Need> needs;
  for (int i = 0; i < std::ssize(list); ++i) {
    require_images(inputs[i]);
    if (inputs[i][0] != inputs[0][0])
      throw Error("its heads have different batch sizes", "check which blobs it reads");
    const Index channels = list[i].anchors * (list[i].box_entries() + classes);
    if (inputs[i][1] == channels) continue;
    needs.push_back({i, channels,
                     fmt::format("{} x ({} classes + {})", counted(list[i].anchors, "anchor"),
                                 classes, list[i].box_entries())});
  }
  if (!needs.empty()) throw ChannelFault(std::move(needs));
}

}  // namespace lungo::yolo
