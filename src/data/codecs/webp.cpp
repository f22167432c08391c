#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "data/codecs/codecs.hpp"

namespace lungo::codec {
namespace {

int webp_orientation(const WebPData& file) {
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&file),
                                                                    WebPDemuxDelete);
  WebPChunkIterator exif{};
  if (!chunks || WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) == 0) return 1;
  const int orientation =
      exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  WebPDemuxReleaseChunkIterator(&exif);
  return orientation;
}

}  // namespace

DecodedImage decode_webp(std::string_view bytes, Index most_pixels) {
  const WebPData file{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(file.bytes, file.size, &features) != VP8_STATUS_OK) {
    throw unreadable("WebP", "damaged or truncated");
  }
  if (features.has_animation != 0) throw unreadable("WebP", "an animation");

  DecodedImage decoded{.image = Image(features.width, features.height, 3, most_pixels),
                       .had_alpha = features.has_alpha != 0,
                       .orientation = webp_orientation(file)};
  std::vector<std::uint8_t>& pixels = decoded.image.pixels;
  if (WebPDecodeBGRInto(file.bytes, file.size, pixels.data(), pixels.size(), 3 * features.width) ==
      nullptr) {
    throw unreadable("WebP", "damaged or truncated");
  }
  return decoded;
}

}  // namespace lungo::codec
