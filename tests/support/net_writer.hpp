// Prototxt for small nets, a layer at a time.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace lungo::test {

class NetWriter {
 public:
  using Blobs = std::vector<std::string>;

  Blobs add(const std::string& type, const Blobs& bottoms, const std::string& options, int tops) {
    const std::string name = fmt::format("l{}", ++layers_);
    Blobs made;
    for (int top = 0; top < tops; ++top) made.push_back(fmt::format("{}_{}", name, top));
    text_ += fmt::format("layer {{ name: '{}' type: '{}' {}", name, type, options);
    for (const std::string& bottom : bottoms) text_ += fmt::format(" bottom: '{}'", bottom);
    for (const std::string& top : made) text_ += fmt::format(" top: '{}'", top);
    text_ += " }\n";
    return made;
  }

  std::string add(const std::string& type, const Blobs& bottoms, const std::string& options = "") {
    return add(type, bottoms, options, 1)[0];
  }

  /// It keeps the height and the width, unless `more` gives a stride.
  std::string convolve(const std::string& x, long channels, int kernel,
                       const std::string& more = "") {
    return add("Convolution", {x},
               fmt::format("convolution_param {{ num_output: {} kernel_size: {} pad: {} {} }}",
                           channels, kernel, kernel / 2, more));
  }

  /// A convolution, a BatchNorm and its Scale.
  std::string normalize(const std::string& x, long channels, int kernel) {
    const std::string normal =
        add("BatchNorm", {convolve(x, channels, kernel, "bias_term: false")});
    return add("Scale", {normal}, "scale_param { bias_term: true }");
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  int layers_ = 0;
};

}  // namespace lungo::test
