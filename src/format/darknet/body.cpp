#include "format/darknet/body.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "format/darknet/sharing.hpp"

namespace lungo::darknet {

int stride_of(const Section& s) {
  const int stride = s.integer("stride", 1);
  if (s.integer("stride_x", stride) == s.integer("stride_y", stride))
    return s.integer("stride_x", stride);
  throw Error(s.where(s.has("stride_x") ? "stride_x" : "stride_y"),
              "Lungo cannot import a `stride_x` and a `stride_y` that differ", "use one `stride`");
}

std::string shape_of(const FeatureMap& map) {
  return fmt::format("{}x{}x{}", map.channels, map.height, map.width);
}

Body::Body(const std::vector<Section>& sections, Omissions& omissions)
    : sections_(sections),
      omissions_(omissions),
      input_{"data", sections[0].integer("channels", 3), sections[0].integer("height", {}),
             sections[0].integer("width", {})},
      owners_(weight_owners(sections)) {
  if (input_.channels != 1 && input_.channels != 3)
    throw Error(sections[0].where("channels"), "an image has 1 or 3 channels",
                "correct `channels`");
  if (const Index values = input_.channels * input_.height * input_.width;
      sections[0].number("inputs", static_cast<double>(values)) != static_cast<double>(values))
    throw sections[0].wrong_value("inputs", fmt::format("{}, the values of one image", values));
  for (Index i = 1; i < std::ssize(sections); ++i) {
    const int steps = sections[i].integer("stopbackward", 0, 0);
    if (steps == 1) last_frozen_ = i - 1;
    if (steps <= 1) continue;
    omissions.add(sections[i], "stopbackward",
                  "a value above 1 freezes layers for so many steps, and here they learn from the "
                  "first; 1 freezes them for good");
  }
}

void Body::add(const Section& section) {
  using Rule = FeatureMap (Body::*)(const Section&);
  static const std::map<std::string, Rule> kRules = {{"convolutional", &Body::convolution},
                                                     {"connected", &Body::connected},
                                                     {"maxpool", &Body::pool},
                                                     {"local_avgpool", &Body::pool},
                                                     {"avgpool", &Body::global_pool},
                                                     {"route", &Body::route},
                                                     {"shortcut", &Body::shortcut},
                                                     {"scale_channels", &Body::product},
                                                     {"sam", &Body::product},
                                                     {"upsample", &Body::upsample},
                                                     {"reorg", &Body::reorg},
                                                     {"reorg3d", &Body::reorg},
                                                     {"dropout", &Body::dropout},
                                                     {"activation", &Body::activation},
                                                     {"empty", &Body::empty},
                                                     {"crop", &Body::crop},
                                                     {"implicit", &Body::implicit}};
  before_blur_ = section.is_on("antialiasing");
  FeatureMap map = (this->*kRules.at(section.type()))(section);
  if (std::exchange(before_blur_, false)) map = blur(section, map);
  has_rare_blocks_ |= section.text("activation", "") == "ramp";
  if (std::max({map.channels, map.height, map.width}) > kLargestExtent) {
    throw Error(section.where(),
                fmt::format("this layer's output of {} is too large", shape_of(map)),
                "check its keys");
  }
  if (map.height * map.width > 1) note_size(map);
  maps_.push_back(map);
}

FeatureMap Body::add_head(const Section& section) {
  FeatureMap read = previous(section);
  note_size(read);
  unread_.erase(read.blob);
  skip();
  return read;
}

void Body::note_size(const FeatureMap& map) {
  const auto spans = [&](Index cells, Index pixels) {
    return static_cast<double>(cells) * map.stride == static_cast<double>(pixels);
  };
  const bool is_regular = spans(map.height, input_.height) && spans(map.width, input_.width);
  size_step_ =
      is_regular ? std::lcm(size_step_, input_.width / std::gcd(input_.width, map.width)) : 0;
}

std::string Body::name() const {
  return fmt::format("layer{}{}", maps_.size(), before_blur_ ? "/sharp" : "");
}

void Body::rewrite_width(Index channels, const std::string& expression) {
  const std::string written = fmt::format("channels: {}", channels);
  const std::size_t at = text_.find(written, weighted_text_);
  if (weighted_ != nullptr &&
      weighted_->integer(weighted_->type() == "connected" ? "output" : "filters", 1) == channels &&
      at != std::string::npos)
    text_.replace(at, written.size(), fmt::format("channels: \"${{{}}}\"", expression));
}

std::string Body::imports() const {
  return has_rare_blocks_ ? "import: \"../blocks/darknet_rare.prototxt\"\n" : "";
}

// What no head needs would otherwise be an output of the net.
std::string Body::text() const {
  if (unread_.empty()) return text_;
  return text_ + fmt::format("layer {{ name: \"unused\" type: \"Silence\" bottom: [\"{}\"] }}\n",
                             fmt::join(unread_, "\", \""));
}

const FeatureMap& Body::previous(const Section& section) const {
  return maps_.empty() ? input_ : earlier(section, {}, -1);
}

const FeatureMap& Body::earlier(const Section& section, const std::string& key, int number) const {
  const Index index = number < 0 ? std::ssize(maps_) + number : number;
  if (index < 0 || index >= std::ssize(maps_)) {
    throw Error(section.where(key),
                fmt::format("`{}` names layer {}, and this is layer {}", key, index, maps_.size()),
                "name an earlier layer");
  }
  if (maps_[index].blob.empty()) {
    throw Error(section.where(key), fmt::format("this reads layer {}, which is a head", index),
                "reach a layer before the head with `[route]`");
  }
  // Darknet keeps the size from before the blur, which only the next layer gets past.
  if (const Section& source = sections_[index + 1];
      !key.empty() && source.is_on("antialiasing") &&
      (stride_of(source) > 1 || source.integer("antialiasing", 0) == 2)) {
    throw Error(section.where(key),
                fmt::format("`{}` names layer {}, whose size Darknet mistakes after `antialiasing`",
                            key, index),
                "put an `[empty]` after that layer, and name that");
  }
  return maps_[index];
}

void Body::write(const std::string& layer, const std::string& type,
                 const std::vector<std::string>& bottoms, const std::vector<std::string>& tops,
                 const std::string& options) {
  const auto listed = [](const std::vector<std::string>& names) {
    const std::string quoted = fmt::format("\"{}\"", fmt::join(names, "\", \""));
    return names.size() == 1 ? quoted : "[" + quoted + "]";
  };
  text_ += fmt::format("layer {{ name: \"{}\" type: \"{}\" bottom: {}{}{}{} }}\n", layer, type,
                       listed(bottoms), tops.empty() ? "" : " top: " + listed(tops),
                       options.empty() ? "" : "\n        ", options);
  for (const std::string& blob : bottoms) unread_.erase(blob);
  unread_.insert(tops.begin(), tops.end());
}

std::string Body::write_part(const std::string& part, const std::string& type,
                             const std::vector<std::string>& bottoms, const std::string& options) {
  write(name() + part, type, bottoms, {name() + part}, options);
  return name() + part;
}

// Darknet's backward pass ends before the section that has `stopbackward`.
double Body::learning_rate(const Section& section) const {
  const Index layer = &section - &sections_[1];
  const double factor = section.amount("learning_rate", 1);
  return layer <= last_frozen_ || section.is_on("dont_update") ? 0 : factor;
}

void Body::note_weights(const Section& section) {
  weighted_ = &section;
  weighted_text_ = text_.size();
}

}  // namespace lungo::darknet
