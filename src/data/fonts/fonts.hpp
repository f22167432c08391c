// What liblungo_fonts.so offers. It is a module, so that only drawing loads the font libraries.
#pragma once

#include "data/image.hpp"

namespace lungo {

/// Makes `ink` a grey image of one line of UTF-8, white on black, with `size` pixels to the em.
/// False if the text is malformed, or has a character that no font of this machine has.
extern "C" bool lungo_render_text(const std::string& text, int size, Image& ink);

}  // namespace lungo
