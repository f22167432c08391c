// Images whose class is their colour, which any net learns in a few steps.
#pragma once

#include <map>

#include "data/fixtures.hpp"
#include "support/json.hpp"
#include "support/training.hpp"

namespace lungo::test {

/// FOLDER/COLOUR/N.png, of blue, green, red or white.
inline void put_colours(const std::string& folder, const std::vector<std::string>& colours,
                        int each = 6, int side = 16) {
  const std::map<std::string, int> channels = {{"blue", 1}, {"green", 2}, {"red", 4}, {"white", 7}};
  for (const std::string& colour : colours) {
    for (int i = 0; i < each; ++i) {
      Image image = noise(side, side, 3, 100 * channels.at(colour) + i);
      for (std::size_t at = 0; at < image.pixels.size(); ++at)
        image.pixels[at] = image.pixels[at] / 3 + 160 * (channels.at(colour) >> at % 3 & 1);
      put(folder + "/" + colour + "/" + std::to_string(i) + ".png", encode_png(image));
    }
  }
}

/// `lungo train` with these arguments, which must succeed.
inline Json trained(const std::string& arguments) {
  return json_of(on_test_device("train", arguments));
}

/// What a command that must fail with status 1 says.
inline std::string refusal_of(const std::string& arguments) {
  const Outcome outcome = run_lungo(arguments);
  EXPECT_EQ(outcome.status, 1) << arguments << "\n" << outcome.err;
  return outcome.err;
}

}  // namespace lungo::test
