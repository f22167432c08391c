// Decoding for the layers that read image files themselves, and so have no pixel range.
#pragma once

#include <string>
#include <string_view>

#include "base/log.hpp"
#include "data/image.hpp"

namespace lungo {

/// As prediction decodes for a model without a range, which is what these layers train.
inline DecodedImage decode_listed_image(std::string_view bytes, int channels,
                                        const std::string& list, const Location& named_at) {
  DecodedImage decoded = decode_keeping_contrast(bytes, channels);
  if (decoded.by_own_range) {
    log_warning_once(
        {"`" + list + "` has images of more than 8 bits, and each is stretched over its own values",
         named_at,
         {},
         "to give them all one range, make an LMDB with `lungo convert`"});
  }
  return decoded;
}

}  // namespace lungo
