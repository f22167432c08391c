#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>

#include "data/codecs/codecs.hpp"

namespace lungo::codec {
namespace {

// A file in memory, as libtiff's callbacks see it.
struct MemoryFile {
  static MemoryFile& of(void* handle) { return *static_cast<MemoryFile*>(handle); }

  static tmsize_t read(thandle_t handle, void* out, tmsize_t count) {
    MemoryFile& file = of(handle);
    if (file.offset >= file.bytes.size()) return 0;
    const std::size_t copied = file.bytes.copy(static_cast<char*>(out), count, file.offset);
    file.offset += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    MemoryFile& file = of(handle);
    if (whence == SEEK_CUR) offset += file.offset;
    if (whence == SEEK_END) offset += file.bytes.size();
    return file.offset = offset;
  }
  static toff_t size(thandle_t handle) { return of(handle).bytes.size(); }
  static int map(thandle_t handle, void** start, toff_t* length) {
    *start = const_cast<char*>(of(handle).bytes.data());
    *length = size(handle);
    return 1;
  }
  static int keep_error(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                        va_list arguments) {
    auto& error = of(handle).error;
    std::vsnprintf(error.data(), error.size(), format, arguments);
    return 1;
  }

  std::string_view bytes;
  toff_t offset = 0;
  std::array<char, 256> error{"damaged or truncated"};
};

using Tiff = std::unique_ptr<TIFF, void (*)(TIFF*)>;

Tiff open_tiff(MemoryFile& file) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), MemoryFile::keep_error, &file);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  return {TIFFClientOpenExt(
              "TIFF", "r", &file, MemoryFile::read,
              /*write*/ [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, MemoryFile::seek,
              /*close*/ [](thandle_t) { return 0; }, MemoryFile::size, MemoryFile::map,
              /*unmap*/ [](thandle_t, void*, toff_t) {}, options.get()),
          TIFFClose};
}

template <class Value>
Value field(const Tiff& tiff, std::uint32_t tag, Value otherwise) {
  TIFFGetField(tiff.get(), tag, &otherwise);
  return otherwise;
}

// Returns whether there is alpha. libtiff multiplies colours by it unless told that they have been.
bool ignore_alpha(const Tiff& tiff) {
  std::uint16_t count = 0;
  const std::uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0 || count == 0) {
    return false;
  }
  std::vector<std::uint16_t> multiplied(count, EXTRASAMPLE_ASSOCALPHA);
  TIFFSetField(tiff.get(), TIFFTAG_EXTRASAMPLES, count, multiplied.data());
  return true;
}

}  // namespace

DecodedPicture decode_tiff(std::string_view bytes, Index most_pixels) {
  MemoryFile file{bytes};
  const Tiff tiff = open_tiff(file);
  if (!tiff) throw unreadable("TIFF", file.error.data());

  const auto width = field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH, 0);
  const auto height = field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH, 0);
  const auto colours = field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB);
  DecodedPicture decoded{
      .picture = Picture(width, height, 3, most_pixels),
      .was_grey = colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_MINISWHITE,
      .had_alpha = ignore_alpha(tiff),
      .orientation = std::clamp<int>(field<std::uint16_t>(tiff, TIFFTAG_ORIENTATION, 1), 1, 8)};

  // Asking for the file's own orientation leaves the rows as they are stored.
  std::vector<std::uint32_t> packed(std::size_t{width} * height);
  if (TIFFReadRGBAImageOriented(tiff.get(), width, height, packed.data(), decoded.orientation,
                                /*stop_on_error*/ 1) == 0) {
    throw unreadable("TIFF", file.error.data());
  }
  std::uint8_t* out = decoded.picture.pixels.data();
  for (const std::uint32_t pixel : packed) {
    *out++ = TIFFGetB(pixel);
    *out++ = TIFFGetG(pixel);
    *out++ = TIFFGetR(pixel);
  }
  return decoded;
}

}  // namespace lungo::codec
