#include <fmt/core.h>
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <memory>

#include "data/codecs/codecs.hpp"
#include "format/half.hpp"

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

// Asking for the file's own orientation leaves the rows as they are stored.
bool read_as_rgba(const Tiff& tiff, int orientation, Image& image) {
  std::vector<std::uint32_t> packed(Index{image.width} * image.height);
  if (TIFFReadRGBAImageOriented(tiff.get(), image.width, image.height, packed.data(), orientation,
                                /*stop_on_error*/ 1) == 0) {
    return false;
  }
  std::uint8_t* out = image.pixels.data();
  for (const std::uint32_t pixel : packed) {
    *out++ = TIFFGetB(pixel);
    if (image.channels == 1) continue;
    *out++ = TIFFGetG(pixel);
    *out++ = TIFFGetR(pixel);
  }
  return true;
}

double half_sample(const std::uint8_t* bytes) {
  return static_cast<float>(Half{static_cast<std::uint16_t>(sample_as<std::uint16_t>(bytes))});
}

// Without its bytes.
DeepSamples kind_of_samples(int format, int bits, int colours) {
  struct Kind {
    int format;
    int bits;
    double (*read)(const std::uint8_t*);
  };
  constexpr Kind kKinds[] = {{SAMPLEFORMAT_UINT, 8, sample_as<std::uint8_t>},
                             {SAMPLEFORMAT_UINT, 16, sample_as<std::uint16_t>},
                             {SAMPLEFORMAT_UINT, 32, sample_as<std::uint32_t>},
                             {SAMPLEFORMAT_UINT, 64, sample_as<std::uint64_t>},
                             {SAMPLEFORMAT_INT, 8, sample_as<std::int8_t>},
                             {SAMPLEFORMAT_INT, 16, sample_as<std::int16_t>},
                             {SAMPLEFORMAT_INT, 32, sample_as<std::int32_t>},
                             {SAMPLEFORMAT_INT, 64, sample_as<std::int64_t>},
                             {SAMPLEFORMAT_IEEEFP, 16, half_sample},
                             {SAMPLEFORMAT_IEEEFP, 32, sample_as<float>},
                             {SAMPLEFORMAT_IEEEFP, 64, sample_as<double>}};
  if (format == SAMPLEFORMAT_VOID) format = SAMPLEFORMAT_UINT;
  const int unpacked = format == SAMPLEFORMAT_UINT && bits > 8 && bits < 16 ? 16 : bits;
  const Kind* kind = std::ranges::find_if(
      kKinds, [&](const Kind& known) { return known.format == format && known.bits == unpacked; });
  const bool is_float = format == SAMPLEFORMAT_IEEEFP;
  if (kind == std::end(kKinds)) {
    const char* name =
        format > SAMPLEFORMAT_VOID ? "complex numbers" : (is_float ? "floats" : "integers");
    throw Error(fmt::format("it is a TIFF of {}-bit {}, which are not read", bits, name),
                "save it with 16-bit integers or 32-bit floats");
  }
  DeepSamples samples{.sample_bytes = unpacked / 8, .read = kind->read};
  if (bits == 16 && !is_float) samples.usual_byte = high_byte;
  if (bits == 16 && !is_float && colours == PHOTOMETRIC_RGB) {  // As libtiff rounds colour.
    samples.usual_byte = [](std::uint16_t value) -> std::uint8_t { return (value + 128) / 257; };
  }
  if (colours == PHOTOMETRIC_MINISWHITE) {
    samples.inverted_from = is_float ? 1 : (format == SAMPLEFORMAT_INT ? -1 : std::exp2(bits) - 1);
  }
  return samples;
}

// Samples of 9 to 15 bits follow one another without padding, highest bit first.
void copy_sample(const std::uint8_t* row, Index i, int bits, std::uint8_t* out) {
  if (bits % 8 == 0) {
    std::copy_n(row + i * (bits / 8), bits / 8, out);
    return;
  }
  const Index end = (i + 1) * bits;
  std::uint32_t window = 0;
  for (Index at = i * bits / 8; at < divide_up(end, 8); ++at) window = window << 8 | row[at];
  const std::uint16_t value = window >> (-end & 7) & ((1U << bits) - 1);
  std::memcpy(out, &value, sizeof value);
}

// The grey or colour samples, in the order of `like`. libtiff's one call for a whole image gives
// only 8 bits, and misplaces the last tiles of grey with alpha; its other calls give a strip or a
// tile, which is decompressed and in the machine's byte order.
bool read_samples(const Tiff& tiff, int bits, const Image& like, DeepSamples& samples) {
  TIFF* file = tiff.get();
  const bool tiled = TIFFIsTiled(file) != 0;
  const bool planar = field<std::uint16_t>(tiff, TIFFTAG_PLANARCONFIG, 1) == PLANARCONFIG_SEPARATE;
  const Index step = planar ? 1 : field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
  const Index columns = field<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH, like.width);
  const Index rows =
      field<std::uint32_t>(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, like.height);
  const Index row_bytes = tiled ? TIFFTileRowSize(file) : TIFFScanlineSize(file);
  const Index block_bytes = tiled ? TIFFTileSize(file) : TIFFStripSize(file);
  const Index whole_bytes = std::ssize(like.pixels) * samples.sample_bytes;
  if (columns == 0 || rows == 0 || row_bytes == 0 || block_bytes == 0) return false;
  if (block_bytes > std::max(16 * whole_bytes, Index{1} << 26)) {
    throw unreadable("TIFF", "its strips or tiles are far larger than the image");
  }
  const auto block = std::make_unique_for_overwrite<std::uint8_t[]>(block_bytes);
  samples.bytes.resize(whole_bytes);

  for (Index top = 0; top < like.height; top += rows) {
    const Index height = std::min(rows, like.height - top);
    for (Index left = 0; left < like.width; left += columns) {
      const Index width = std::min(columns, like.width - left);
      for (int c = 0; c < like.channels; ++c) {
        if (planar || c == 0) {
          const Index read = tiled ? TIFFReadTile(file, block.get(), left, top, 0, c)
                                   : TIFFReadEncodedStrip(file, TIFFComputeStrip(file, top, c),
                                                          block.get(), block_bytes);
          if (read < height * row_bytes) return false;
        }
        for (Index y = 0; y < height; ++y) {
          for (Index x = 0; x < width; ++x) {
            const Index to = ((top + y) * like.width + left + x + 1) * like.channels - 1 - c;
            copy_sample(block.get() + y * row_bytes, x * step + (planar ? 0 : c), bits,
                        samples.bytes.data() + to * samples.sample_bytes);
          }
        }
      }
    }
  }
  return true;
}

}  // namespace

DecodedImage decode_tiff(std::string_view bytes, Index most_pixels, const DepthRule& rule) {
  MemoryFile file{bytes};
  const Tiff tiff = open_tiff(file);
  if (!tiff) throw unreadable("TIFF", file.error.data());

  const int bits = field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE, 1);
  const int count = field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
  const int format = field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const int colours = field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC,
                                           count < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
  const bool grey = colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_MINISWHITE;
  // Callers that name a limit allow for 12 bytes a pixel, and the samples are held up to twice.
  if (most_pixels != kMaxImagePixels) most_pixels /= divide_up(Index{count} * bits / 4 + 3, 12);
  DecodedImage decoded{
      .image = Image(field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH, 0),
                     field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH, 0), grey ? 1 : 3, most_pixels),
      .was_grey = grey,
      .had_alpha = ignore_alpha(tiff),
      .orientation = std::clamp<int>(field<std::uint16_t>(tiff, TIFFTAG_ORIENTATION, 1), 1, 8)};
  if (colours == PHOTOMETRIC_PALETTE && count > 1 && TIFFIsTiled(tiff.get()) != 0) {
    throw Error("it is a tiled TIFF with a palette and alpha, whose tiles libtiff misplaces",
                "save it in strips, or as RGB");
  }

  const bool is_plain = grey || (colours == PHOTOMETRIC_RGB && count >= 3);
  const bool is_odd = (grey && count > 1) || format == SAMPLEFORMAT_INT;
  if (!is_plain || bits < 8 || (bits == 8 && !is_odd)) {
    if (!read_as_rgba(tiff, decoded.orientation, decoded.image)) {
      if (bits > 8 && colours != PHOTOMETRIC_CIELAB) {
        throw Error(fmt::format("it is a TIFF of {} bits that is neither grey nor RGB", bits),
                    "save it as one of those, or with 8 bits");
      }
      throw unreadable("TIFF", file.error.data());
    }
    return decoded;
  }
  DeepSamples samples = kind_of_samples(format, bits, colours);
  if (!read_samples(tiff, bits, decoded.image, samples)) {
    throw unreadable("TIFF", file.error.data());
  }
  if (bits > 8) {
    reduce_depth(samples, rule, decoded);
  } else {
    const int flipped =
        (format == SAMPLEFORMAT_INT ? 0x80 : 0) ^ (samples.inverted_from ? 0xFF : 0);
    std::ranges::transform(samples.bytes, decoded.image.pixels.begin(),
                           [&](std::uint8_t byte) { return byte ^ flipped; });
  }
  return decoded;
}

}  // namespace lungo::codec
