#include "data/fonts/fonts.hpp"

#include <fontconfig/fontconfig.h>
#include <raqm.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <span>

namespace lungo {
namespace {

template <typename T, auto kFree>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(kFree), kFree>>;

// The machine's fonts, with its choice of sans-serif first. Each is opened when it is needed.
class Fonts {
 public:
  Fonts() : config_(FcInitLoadConfigAndFonts()) {
    FT_Library library = nullptr;
    if (!config_ || FT_Init_FreeType(&library) != 0) return;
    library_.reset(library);
    const Owned<FcPattern, FcPatternDestroy> wanted(
        FcNameParse(reinterpret_cast<const FcChar8*>("sans-serif")));
    FcConfigSubstitute(config_.get(), wanted.get(), FcMatchPattern);
    FcDefaultSubstitute(wanted.get());
    FcResult result = FcResultMatch;
    sorted_.reset(FcFontSort(config_.get(), wanted.get(), FcTrue, nullptr, &result));
  }

  FT_Face with(FcChar32 character) {
    for (int i = 0; sorted_ && i < sorted_->nfont; ++i) {
      const FcPattern* font = sorted_->fonts[i];
      FcCharSet* characters = nullptr;
      FcChar8* file = nullptr;
      int index = 0;
      FcPatternGetCharSet(font, FC_CHARSET, 0, &characters);
      FcPatternGetString(font, FC_FILE, 0, &file);
      FcPatternGetInteger(font, FC_INDEX, 0, &index);
      if (FcCharSetHasChar(characters, character) == FcFalse) continue;
      FT_Face& face = faces_[i];
      if (face == nullptr) FT_New_Face(library_.get(), reinterpret_cast<char*>(file), index, &face);
      if (face != nullptr && FT_IS_SCALABLE(face)) return face;
    }
    return nullptr;
  }

 private:
  Owned<FcConfig, FcConfigDestroy> config_;
  Owned<FcFontSet, FcFontSetDestroy> sorted_;
  Owned<FT_LibraryRec_, FT_Done_FreeType> library_;  // It owns the faces.
  std::map<int, FT_Face> faces_;
};

void stamp(const FT_Bitmap& glyph, int left, int top, Image& ink) {
  for (int y = std::max(top, 0); y < std::min<int>(top + glyph.rows, ink.height); ++y) {
    const std::uint8_t* row = glyph.buffer + Index{y - top} * glyph.pitch;
    for (int x = std::max(left, 0); x < std::min<int>(left + glyph.width, ink.width); ++x)
      ink.row(y)[x] = std::max(ink.row(y)[x], row[x - left]);
  }
}

}  // namespace

bool lungo_render_text(const std::string& text, int size, Image& ink) {
  constexpr std::size_t kMostCharacters = 200;
  constexpr int kUnit = 64;  // FreeType's lengths are in 64ths of a pixel.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  static Fonts fonts;

  std::vector<FcChar32> characters;
  for (std::string_view rest = text; !rest.empty() && characters.size() < kMostCharacters;) {
    const int length = FcUtf8ToUcs4(reinterpret_cast<const FcChar8*>(rest.data()),
                                    &characters.emplace_back(), static_cast<int>(rest.size()));
    if (length <= 0) return false;
    rest.remove_prefix(length);
  }
  const Owned<raqm_t, raqm_destroy> line(raqm_create());
  raqm_set_text(line.get(), characters.data(), characters.size());
  FT_Face face = nullptr;
  for (std::size_t i = 0; i < characters.size(); ++i) {
    // Letters join only within one font, so a word keeps its font for as long as it can.
    if (i == 0 || characters[i] == ' ' || FT_Get_Char_Index(face, characters[i]) == 0)
      face = fonts.with(characters[i]);
    if (face == nullptr || FT_Set_Pixel_Sizes(face, 0, size) != 0) return false;
    raqm_set_freetype_face_range(line.get(), face, i, 1);
  }
  if (!raqm_layout(line.get())) return false;

  std::size_t count = 0;
  const raqm_glyph_t* first = raqm_get_glyphs(line.get(), &count);
  int width = 0;
  for (const raqm_glyph_t& glyph : std::span(first, count)) width += glyph.x_advance;
  ink = Image(std::max(width, 0) / kUnit + 3, size * 7 / 5, 1);
  int pen = kUnit * 3 / 2;
  for (const raqm_glyph_t& glyph : std::span(first, count)) {
    if (FT_Load_Glyph(glyph.ftface, glyph.index, FT_LOAD_RENDER | FT_LOAD_NO_BITMAP) != 0)
      return false;
    const FT_GlyphSlotRec& slot = *glyph.ftface->glyph;
    stamp(slot.bitmap, (pen + glyph.x_offset) / kUnit + slot.bitmap_left,
          size * 11 / 10 - glyph.y_offset / kUnit - slot.bitmap_top, ink);
    pen += glyph.x_advance;
  }
  return true;
}

}  // namespace lungo
