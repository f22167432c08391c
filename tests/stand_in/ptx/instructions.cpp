// The instructions that the interpreter has, each under its whole opcode. Approximate ones are
// exact.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <regex>

#include "stand_in/ptx/lanes.hpp"

namespace stand_in::ptx {
namespace {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
using Compute = decltype(Instruction::compute);
using Table = std::map<std::string, Instruction>;

template <typename T>
constexpr uint32_t kBits = 8 * sizeof(T);

// "s32", "f64"
template <typename T>
std::string suffix() {
  const char* kind = std::is_floating_point_v<T> ? ".f" : (std::is_signed_v<T> ? ".s" : ".u");
  return kind + std::to_string(kBits<T>);
}

template <typename T>
using Wide =
    std::conditional_t<sizeof(T) == 8,
                       std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>,
                       std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

// A GPU's NaN has every bit but the sign, which shows in whatever rounds it.
template <typename T>
T canonical(T x) {
  return !std::isnan(x) ? x : std::bit_cast<T>(~BitsOf<T>{0} >> 1);
}

// Rounds `exact`, which a wider type holds, up (1), down (-1) or towards zero (0).
template <int Towards>
float rounded(long double exact) {
  const auto nearest = static_cast<float>(exact);
  const bool up = Towards > 0 || (Towards == 0 && exact < 0);
  if (up ? nearest >= exact : nearest <= exact) return nearest;
  return canonical(std::nextafter(nearest, up ? INFINITY : -INFINITY));
}

template <typename T>
void add_comparisons(Table& table, const std::string& type) {
  const auto add = [&](const std::string& name, auto holds) {
    table["setp." + name + type].compute = lanewise<T, T>(holds);
  };
  add("eq", [](T a, T b) { return a == b; });
  add("ne", [](T a, T b) { return a < b || a > b; });
  add("lt", [](T a, T b) { return a < b; });
  add("le", [](T a, T b) { return a <= b; });
  add("gt", [](T a, T b) { return a > b; });
  add("ge", [](T a, T b) { return a >= b; });
  if constexpr (std::is_floating_point_v<T>) {
    add("equ", [](T a, T b) { return !(a < b || a > b); });
    add("neu", [](T a, T b) { return a != b; });
    add("ltu", [](T a, T b) { return !(a >= b); });
    add("leu", [](T a, T b) { return !(a > b); });
    add("gtu", [](T a, T b) { return !(a <= b); });
    add("geu", [](T a, T b) { return !(a < b); });
    add("nan", [](T a, T b) { return std::isunordered(a, b); });
    add("num", [](T a, T b) { return !std::isunordered(a, b); });
  }
}

// What only the lower bits of a register decide is the same for every type.
void add_typeless(Table& table, const std::string& type) {
  using U = uint64_t;
  table["mov" + type].compute = lanewise<U>([](U a) { return a; });
  table["selp" + type].compute = lanewise<U, U, bool>([](U a, U b, bool p) { return p ? a : b; });
  if (type[1] == 'b' || type[1] == 'p') {
    table["and" + type].compute = lanewise<U, U>([](U a, U b) { return a & b; });
    table["or" + type].compute = lanewise<U, U>([](U a, U b) { return a | b; });
    table["xor" + type].compute = lanewise<U, U>([](U a, U b) { return a ^ b; });
    table["not" + type].compute = lanewise<U>([](U a) { return ~a; });
  } else if (type[1] != 'f') {
    table["add" + type].compute = lanewise<U, U>([](U a, U b) { return a + b; });
    table["sub" + type].compute = lanewise<U, U>([](U a, U b) { return a - b; });
    table["neg" + type].compute = lanewise<U>([](U a) { return -a; });
    table["mul.lo" + type].compute = lanewise<U, U>([](U a, U b) { return a * b; });
    table["mad.lo" + type].compute = lanewise<U, U, U>([](U a, U b, U c) { return a * b + c; });
  }
}

template <typename T>
void add_integer(Table& table) {
  using W = Wide<T>;
  const auto add = [&](const std::string& name, Compute compute) {
    table[name + suffix<T>()].compute = compute;
  };
  add_typeless(table, suffix<T>());
  add_comparisons<T>(table, suffix<T>());
  add("min", lanewise<T, T>([](T a, T b) { return std::min(a, b); }));
  add("max", lanewise<T, T>([](T a, T b) { return std::max(a, b); }));
  add("abs", lanewise<T>([](T a) { return a > 0 ? bits_of(a) : -bits_of(a); }));
  add("mul.wide", lanewise<T, T>([](T a, T b) { return W{a} * b; }));
  add("mad.wide",
      lanewise<T, T, uint64_t>([](T a, T b, uint64_t c) { return bits_of(W{a} * b) + c; }));
  add("mul.hi", lanewise<T, T>([](T a, T b) { return W{a} * b >> kBits<T>; }));
  add("shr",
      lanewise<T, uint32_t>([](T a, uint32_t by) { return W{a} >> std::min(by, kBits<T>); }));
  // A GPU does not trap, and the compiler may divide before it knows that it needs the result.
  add("div", lanewise<T, T>([](T a, T b) {
        return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? -bits_of(a) : bits_of(a / b);
      }));
  add("rem", lanewise<T, T>([](T a, T b) {
        return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? 0 : bits_of(a % b);
      }));
  add("bfe", lanewise<T, uint8_t, uint8_t>([](T a, uint32_t from, uint32_t length) {
        const uint32_t above = kBits<T> - std::min(from + length, kBits<T>);
        const auto raised = static_cast<T>(bits_of(a) << std::min(above, 63U));
        return length == 0 ? 0 : W{raised} >> std::min(above + from, kBits<T>);
      }));
}

template <typename T>
void add_bits(Table& table) {
  using U = uint64_t;
  const std::string type = ".b" + std::to_string(kBits<T>);
  constexpr uint32_t kHalf = kBits<T> / 2;
  constexpr U kLower = (U{1} << kHalf) - 1;
  add_typeless(table, type);
  add_comparisons<T>(table, type);
  table["shr" + type] = table["shr" + suffix<T>()];
  table["shl" + type].compute =
      lanewise<U, uint32_t>([](U a, uint32_t by) { return by < 64 ? a << by : 0; });
  table["popc" + type].compute = lanewise<T>([](T a) { return std::popcount(a); });
  table["clz" + type].compute = lanewise<T>([](T a) { return std::countl_zero(a); });
  table["bfi" + type].compute =
      lanewise<U, U, uint8_t, uint8_t>([](U field, U into, int from, int length) {
        const U mask = from < 64 ? (length < 64 ? (U{1} << length) - 1 : ~U{0}) << from : 0;
        return (into & ~mask) | (field << (from % 64) & mask);
      });
  table["pack" + type].compute = [](const Instruction& in, Register* registers, Mask lanes) {
    const uint32_t each = kBits<T> / (in.count - 1);
    for_lanes(lanes, [&](int lane) {
      U whole = 0;
      for (int i = in.count - 1; i > 0; --i)
        whole = whole << each | (registers[in.operands[i]][lane] & kLower >> (kHalf - each));
      registers[in.operands[0]][lane] = whole;
    });
  };
  table["unpack" + type].compute = [](const Instruction& in, Register* registers, Mask lanes) {
    const int parts = in.count - 1;
    for_lanes(lanes, [&](int lane) {
      const U whole = registers[in.operands[parts]][lane];
      for (int i = 0; i < parts; ++i)
        registers[in.operands[i]][lane] = whole >> i * kBits<T> / parts;
    });
  };
}

template <typename T>
void add_float(Table& table) {
  const auto add = [&](std::initializer_list<const char*> names, Compute compute) {
    for (const char* name : names) table[name + suffix<T>()].compute = compute;
  };
  add_typeless(table, suffix<T>());
  add_comparisons<T>(table, suffix<T>());
  add({"add", "add.rn"}, lanewise<T, T>([](T a, T b) { return canonical(a + b); }));
  add({"sub", "sub.rn"}, lanewise<T, T>([](T a, T b) { return canonical(a - b); }));
  add({"mul", "mul.rn"}, lanewise<T, T>([](T a, T b) { return canonical(a * b); }));
  add({"div.rn", "div.approx", "div.full"},
      lanewise<T, T>([](T a, T b) { return canonical(a / b); }));
  add({"fma.rn"}, lanewise<T, T, T>([](T a, T b, T c) { return canonical(std::fma(a, b, c)); }));
  add({"min"}, lanewise<T, T>([](T a, T b) { return a < b || std::isnan(b) ? a : b; }));
  add({"max"}, lanewise<T, T>([](T a, T b) { return a > b || std::isnan(b) ? a : b; }));
  add({"copysign"}, lanewise<T, T>([](T sign, T size) { return std::copysign(size, sign); }));
  add({"neg"}, lanewise<T>([](T a) { return -a; }));
  add({"abs"}, lanewise<T>([](T a) { return std::abs(a); }));
  add({"rcp.rn", "rcp.approx", "rcp.approx.ftz"},
      lanewise<T>([](T a) { return canonical(1 / a); }));
  add({"sqrt.rn", "sqrt.approx"}, lanewise<T>([](T a) { return canonical(std::sqrt(a)); }));
  add({"rsqrt.approx", "rsqrt.approx.ftz"},
      lanewise<T>([](T a) { return canonical(1 / std::sqrt(a)); }));
  add({"ex2.approx", "ex2.approx.ftz"}, lanewise<T>([](T a) { return canonical(std::exp2(a)); }));
  add({"lg2.approx", "lg2.approx.ftz"}, lanewise<T>([](T a) { return canonical(std::log2(a)); }));
}

// To an integer it saturates, and NaN gives 0.
template <typename To, typename From>
To whole(From x) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<To>) return static_cast<To>(x);
  if (std::isnan(x)) return 0;
  if (x <= static_cast<From>(Limits::min())) return Limits::min();
  return x >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(x);
}

template <typename To, typename From>
void add_conversion(Table& table) {
  const auto add = [&](const std::string& rounding, auto convert) {
    table["cvt" + rounding + suffix<To>() + suffix<From>()].compute = lanewise<From>(convert);
  };
  constexpr bool kToFloat = std::is_floating_point_v<To>;
  if constexpr (std::is_floating_point_v<From> && (!kToFloat || std::is_same_v<To, From>)) {
    add(".rzi", [](From x) { return whole<To>(std::trunc(x)); });
    add(".rni", [](From x) { return whole<To>(std::nearbyint(x)); });
    add(".rmi", [](From x) { return whole<To>(std::floor(x)); });
    add(".rpi", [](From x) { return whole<To>(std::ceil(x)); });
  } else {
    const bool widens = std::is_floating_point_v<From> && sizeof(To) > sizeof(From);
    add(kToFloat && !widens ? ".rn" : "", [](From x) { return static_cast<To>(x); });
  }
}

template <typename... Types>
void add_conversions(Table& table) {
  const auto add_from = [&]<typename From>(From /*from*/) {
    (add_conversion<Types, From>(table), ...);
  };
  (add_from(Types()), ...);
}

// The operands are the result, whether its source was in range, the value, the lane or the distance
// to it, the bounds, and the lanes that take part.
template <char Mode>
void shuffle(const Instruction& in, Register* registers, Mask lanes) {
  const Register values = registers[in.operands[2]];
  for_lanes(lanes, [&](int lane) {
    const auto given = static_cast<int>(registers[in.operands[3]][lane] & 31);
    const auto bounds = static_cast<int>(registers[in.operands[4]][lane] & 0xFFFF);
    const int segment = bounds >> 8 & 31;
    const int bound = (lane & segment) | (bounds & 31 & ~segment);
    const int indexed = (lane & segment) | (given & ~segment);
    const int source = Mode == 'u'   ? lane - given
                       : Mode == 'd' ? lane + given
                       : Mode == 'b' ? lane ^ given
                                     : indexed;
    const bool in_range = Mode == 'u' ? source >= bound : source <= bound;
    if (in_range && (lanes >> source & 1) == 0)
      throw Fault("a shuffle reads a lane that takes no part");
    registers[in.operands[0]][lane] = values[in_range ? source : lane];
    registers[in.operands[1]][lane] = bits_of(in_range);
  });
}

void add_others(Table& table) {
  using U = uint64_t;
  using L = long double;
  add_typeless(table, ".pred");
  table["add.rz.f32"].compute = lanewise<float, float>([](L a, L b) { return rounded<0>(a + b); });
  table["fma.rm.f32"].compute =
      lanewise<float, float, float>([](L a, L b, L c) { return rounded<-1>(a * b + c); });
  table["cvt.sat.f32.f32"].compute =
      lanewise<float>([](float x) { return x > 0 ? std::min(x, 1.F) : 0; });
  table["prmt.b32"].compute = lanewise<uint32_t, uint32_t, uint32_t>([](U low, U high, U picks) {
    U result = 0;
    for (int i = 0; i < 4; ++i, picks >>= 4) {
      const U byte = (high << 32 | low) >> 8 * (picks & 7) & 255;
      result |= ((picks & 8) != 0 ? (byte >> 7) * 255 : byte) << 8 * i;
    }
    return result;
  });
  table["shf.l.wrap.b32"].compute = lanewise<uint32_t, uint32_t, U>(
      [](U low, U high, U by) { return (high << 32 | low) << by % 32 >> 32; });
  table["shf.r.wrap.b32"].compute = lanewise<uint32_t, uint32_t, U>(
      [](U low, U high, U by) { return (high << 32 | low) >> by % 32; });

  const auto add_window = [&]<Space Own>(const std::string& name) {
    table["cvta." + name + ".u64"].compute = lanewise<U>([](U a) { return a | window_of(Own); });
    table["cvta.to." + name + ".u64"].compute = lanewise<U>([](U a) { return a ^ window_of(Own); });
  };
  add_window.operator()<Space::kGlobal>("global");
  add_window.operator()<Space::kShared>("shared");
  add_window.operator()<Space::kLocal>("local");
  add_window.operator()<Space::kParameter>("param");

  table["shfl.sync.up.b32"] = {Kind::kCollective, shuffle<'u'>};
  table["shfl.sync.down.b32"] = {Kind::kCollective, shuffle<'d'>};
  table["shfl.sync.bfly.b32"] = {Kind::kCollective, shuffle<'b'>};
  table["shfl.sync.idx.b32"] = {Kind::kCollective, shuffle<'i'>};
  for (const auto& [name, kind] : {std::pair{"bra", Kind::kBranch},
                                   {"bra.uni", Kind::kBranch},
                                   {"ret", Kind::kExit},
                                   {"exit", Kind::kExit},
                                   {"trap", Kind::kTrap},
                                   {"bar.sync", Kind::kBarrier},
                                   {"membar.gl", Kind::kFence},
                                   {"fence.sc.gpu", Kind::kFence}})
    table[name].kind = kind;
}

Table make_table() {
  Table table;
  const auto add_integers = [&]<typename T>(T /*type*/) {
    add_integer<std::make_signed_t<T>>(table);
    add_integer<T>(table);
    add_bits<T>(table);
  };
  add_integers(uint16_t());
  add_integers(uint32_t());
  add_integers(uint64_t());
  add_float<float>(table);
  add_float<double>(table);
  add_conversions<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t, float,
                  double>(table);
  add_others(table);
  return table;
}

bool decode_access(const std::string& opcode, Instruction& made) {
  using U = uint64_t;
  static const std::regex kForm(R"((ld|st|atom)(?:\.(global|shared|local|param|const))?(\.nc)?)"
                                R"((?:\.v[24]|\.(add|inc|exch))?\.([bsuf])(8|16|32|64))");
  static const std::map<std::string, Space> kSpaces = {
      {"", Space::kGeneric},    {"global", Space::kGlobal},   {"shared", Space::kShared},
      {"local", Space::kLocal}, {"param", Space::kParameter}, {"const", Space::kGeneric}};
  std::smatch parts;
  if (!std::regex_match(opcode, parts, kForm) || (parts[1] == "atom") != parts[4].matched)
    return false;
  made.kind = parts[1] == "ld" ? Kind::kLoad : (parts[1] == "st" ? Kind::kStore : Kind::kAtomic);
  made.space = kSpaces.at(parts[2]);
  made.is_read_only = parts[3].matched;
  made.is_signed = parts[5] == "s";
  made.bytes = std::stoi(parts[6]) / 8;
  if (parts[4] == "add") made.update = [](U old, U more) { return old + more; };
  if (parts[4] == "exch") made.update = [](U /*old*/, U other) { return other; };
  if (parts[4] == "inc")
    made.update = [](U old, U last) { return old >= (last & 0xFFFFFFFF) ? 0 : old + 1; };
  return made.kind != Kind::kAtomic || parts[5] != "f";
}

}  // namespace

void decode(const std::string& opcode, Instruction& instruction) {
  static auto* const kTable = new Table(make_table());
  if (const auto known = kTable->find(opcode); known != kTable->end()) {
    instruction.kind = known->second.kind;
    instruction.compute = known->second.compute;
  } else if (!decode_access(opcode, instruction)) {
    throw Fault("the interpreter lacks the instruction `" + instruction.text + "`");
  }
}

}  // namespace stand_in::ptx
