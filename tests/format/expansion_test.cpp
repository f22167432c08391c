// `var`, `block`, `repeat`, `if`, `import`, --set, their limits, and the zoo that is written with
// them.
#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "format/prototxt.hpp"
#include "support/testing.hpp"

namespace lungo::test {
namespace {

using Strings = std::vector<std::string>;

Params expanded_net(const std::string& text, const std::string& settings = {}) {
  return PrototxtReader(settings).parse_net(text);
}

std::string refusal_of(const std::string& text) {
  return error_of([&] { expanded_net(text); });
}

std::string joined(const Strings& parts, const std::string& separator) {
  std::string result;
  for (const std::string& part : parts) result += (result.empty() ? "" : separator) + part;
  return result;
}

// Each layer as "name(bottoms>tops)".
std::string wiring_of(const Params& net) {
  Strings layers;
  for (const Params& layer : net.children("layer")) {
    layers.push_back(fmt::format("{}({}>{})", layer.get<std::string>("name"),
                                 joined(layer.list<std::string>("bottom"), ","),
                                 joined(layer.list<std::string>("top"), ",")));
  }
  return joined(layers, " ");
}

// `pattern` for each i from 0, with i for {0} and i + 1 for {1}.
std::string series(int count, const std::string& pattern) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, i + 1);
  return text;
}

struct Case {
  std::string text;
  std::string expected;
};

TEST(Variables, AreFilledInAndWorkedOut) {
  const std::vector<Case> cases = {
      {"${3 * (n + 5)}", "36"},
      {"${1 + 2 * 3 - -1}", "8"},
      {"${n / 2}", "3.5"},
      {"${n // 2}", "3"},
      {"${-n // 2} ${-n % 2}", "-4 1"},
      {"${12 / 2 / 3}", "2"},
      {"${0.1 * 3 * 10}", "3"},
      {"${1e3 + .5}", "1000.5"},
      {"${1 - yes}", "0"},
      {"a${ n }b${text}", "a7b007"},
      {"${later}", "14"},
      {"$${n} $n $", "${n} $n $"},
      {"${literal}", "${n}"},
      {"${4294967296 * 1024}", "4398046511104"},
  };
  for (const Case& test : cases) {
    const Params net = expanded_net(
        "var { later: '${2 * n}' n: 7 yes: true text: '007' literal: '$${n}' }"
        "name: '" +
        test.text + "'");
    EXPECT_EQ(net.get<std::string>("name"), test.expected) << test.text;
  }
}

TEST(Expressions, CompareChooseRoundAndIndex) {
  const std::vector<Case> cases = {
      {"${n < 7}${n <= 7}${n > 7}${n >= 7}${n == 7.0}${n != 7}${n < 8}${n > 6}", "01011011"},
      {"${s == 'm'}${s != 'm'}${s == 'n'}${s == 1}${yes == true}", "10001"},
      {"${0.1 * 3 == 0.3}${0.1 * 3 > 0.3}", "10"},
      {"${!yes}${!0}${yes && 0}${yes && n}${0 || 0}${0 || n}", "010101"},
      {"${1 || 1 && 0} ${1 + 1 == 2 && 3 > 2}", "1 1"},
      {"${n > 5 ? 'wide' : s} ${n < 5 ? 1 : n < 9 ? 2 : 3}", "wide 2"},
      {"${n < 3 && w[n] > 1}${yes || 1 / 0}${yes ? 2 : find(w, absent) + s}", "012"},
      {"${ceil(2.1)} ${floor(-2.1)} ${ceil(0.1 * 3 * 10)}", "3 -3 3"},
      {"${round(2.5)} ${round(3.5)} ${round(0.99)}", "2 4 1"},
      {"${min(n, 9, 3)} ${max(n, 9, 3)}", "3 9"},
      {"${w[0]} ${w[n - 6] * 2} ${w[len(w) - 1]} ${len(n)} ${n[0]}", "16 64 14 1 7"},
      {"${find(scales, s)} ${find(w, 32)} ${scales[0]}", "1 1 n"},
      {"${len(joined)} ${joined[3]}", "4 5"},
      {"${len(joined[:n - 4])} ${w[:yes ? 1 : 2]}", "3 16"},
      // Files of 0.1 may have these.
      {"${one + 1} x${one} ${min + 1} ${(yes)}", "5 x4 3 1"},
  };
  for (const Case& test : cases) {
    const Params net = expanded_net(
        "var { n: 7 s: 'm' yes: true w: [16, 32, '${2 * n}'] scales: ['n', 'm'] one: [4] min: 2"
        "      joined: ['${w}', 5] } name: \"" +
        test.text + "\"");
    EXPECT_EQ(net.get<std::string>("name"), test.expected) << test.text;
  }
}

TEST(Lists, FillRepeatedFieldsPassIntoBlocksAndAreSet) {
  const std::string text =
      "var { blobs: ['a', 'b'] n: 1 } block { type: 'B' var { from: 'x' }"
      "  layer { name: '${name}${len(from)}' bottom: ['${from}', 'k'] } }"
      "layer { name: 'p' type: 'B' } layer { name: 'q' type: 'B' with { from: '${blobs}' } }"
      "layer { name: 'r' type: 'B' with { from: ['u', '${n}'] } }";
  EXPECT_EQ(wiring_of(expanded_net(text)), "p1(x,k>) q2(a,b,k>) r2(u,1,k>)");
  EXPECT_EQ(wiring_of(expanded_net(text, "blobs=[c, 'd',e],n=2")),
            "p1(x,k>) q3(c,d,e,k>) r2(u,2,k>)");
  EXPECT_EQ(wiring_of(expanded_net(text, "blobs='[c]',n=[1]/x")),
            "p1(x,k>) q1([c],k>) r2(u,[1]/x,k>)");
  EXPECT_TRUE(mentions(error_of([&] { expanded_net(text, "blobs=[]"); }), {"empty", "--set:1:7"}));
  EXPECT_EQ(PrototxtReader("stepvalue=[5,6]").parse_solver("stepvalue: 1").list<int>("stepvalue"),
            (std::vector{5, 6}));
  EXPECT_EQ(
      wiring_of(expanded_net(
          "var { t: ['b', 'c'] } layer { name: 's' bottom: ['a', 'k'] top: '${t}' repeat: 2 }")),
      "s.0(a,k>s.0/b,s.0/c) s.1(s.0/b,s.0/c>b,c)");
}

TEST(If, LeavesOutALayerOrABlockAsRepeatZeroDoes) {
  const std::string text =
      "var { on: true } block { type: 'B' layer { name: '${name}' bottom: '${bottom}' top: "
      "'${top}' if: '${index != 1}' } }"
      "layer { name: 's' type: 'B' bottom: 'a' top: 'b' repeat: '${3 / on}' if: '${on}' }"
      "layer { name: 'y' bottom: 'b' top: 'c' }";
  EXPECT_EQ(wiring_of(expanded_net(text)), "s.0(a>s.0) s.2(s.0>b) y(b>c)");
  EXPECT_EQ(wiring_of(expanded_net(text, "on=false")), "y(a>c)");
  EXPECT_EQ(
      wiring_of(expanded_net("layer { name: 'x' if: '${1 > 2}' } layer { name: 'y' if: true }")),
      "y(>)");
}

TEST(If, ChoosesAmongLayersWithOneTop) {
  const auto choice = [](int kept, const std::string& first_rule, const std::string& other_rules) {
    return wiring_of(expanded_net(
        fmt::format("layer {{ name: 'p' bottom: 'a' top: 'b' if: '${{{0} == 0}}' {1} }}"
                    "layer {{ name: 'q' bottom: 'a' top: 'b' if: '${{{0} == 1}}' {2} }}"
                    "layer {{ name: 'r' bottom: 'a' top: 'b' if: '${{{0} == 2}}' {2} }}"
                    "layer {{ name: 'y' bottom: 'b' }}",
                    kept, first_rule, other_rules)));
  };
  const std::string train = "include { phase: TRAIN }";
  EXPECT_EQ(choice(0, "", ""), "p(a>b) y(b>)");
  EXPECT_EQ(choice(2, "", ""), "r(a>b) y(b>)");
  EXPECT_EQ(choice(3, "", ""), "b/copy(a>b) y(b>)");
  EXPECT_EQ(choice(1, train, train), "q(a>b) y(b>)");
  EXPECT_EQ(choice(0, train, "include { phase: TEST }"), "p(a>b) b/copy(a>b) y(b>)");
}

TEST(Variables, TakeTheTypeOfTheirField) {
  EXPECT_EQ(to_prototxt(expanded_net(
                "var { n: 1 pool: AVE } layer { name: '${n}' propagate_down: '${n}'"
                " loss_weight: '${n / 4}' pooling_param { pool: '${pool}' pad: '${n}' } }")),
            to_prototxt(expanded_net("layer { name: '1' propagate_down: true loss_weight: 0.25"
                                     " pooling_param { pool: AVE pad: 1 } }")));
}

TEST(Settings, ChangeVariablesBeforeOthersUseThem) {
  const std::string text = "var { a: 1 b: '${a * 2}' c: 'x' } name: '${b} ${c}'";
  EXPECT_EQ(expanded_net(text, "a=3, a = 4,c=\"y=${z}\",").get<std::string>("name"), "8 y=${z}");
}

TEST(Settings, ChangeSolverFieldsThatAreNoVariable) {
  PrototxtReader reader("max_iter=1e3,stepvalue=5,stepvalue=6,type=Adam,gamma=2,width=9");
  const Params solver = reader.parse_solver(
      "var { gamma: 1 } power: '${gamma}' max_iter: 1 stepvalue: [1, 2, 3]"
      "block { type: 'B' layer { name: '${width}-${gamma}' } }"
      "net_param { var { width: 1 } layer { name: 'b' type: 'B' } }");
  EXPECT_EQ(to_prototxt(solver), to_prototxt(PrototxtReader().parse_solver(
                                     "power: 2 max_iter: 1000 stepvalue: [5, 6]"
                                     "type: 'Adam' net_param { layer { name: '9-2' } }")));
  EXPECT_NO_THROW(reader.require_settings_used());
}

TEST(Settings, ThatFitNothingAreReported) {
  PrototxtReader reader("clases=3,max_itr=2,batch=1");
  reader.parse_solver("max_iter: 1");
  reader.parse_net("var { classes: 1 batch: 2 }");
  EXPECT_TRUE(mentions(error_of([&] { reader.require_settings_used(); }),
                       {"`clases`", "did you mean `classes`?", "did you mean `max_iter`?"}));
  EXPECT_TRUE(mentions(error_of([] { expanded_net("", "a=1,b"); }), {"name=value, not `b`"}));
  EXPECT_TRUE(mentions(error_of([] { PrototxtReader("max_iter=many").parse_solver(""); }),
                       {"a whole number, not `many`", "--set:1:10"}));
}

TEST(Repeat, ChainsCopies) {
  const std::vector<Case> cases = {
      {"name: 's' bottom: 'a' top: 'b' repeat: 3", "s.0(a>s.0) s.1(s.0>s.1) s.2(s.1>b)"},
      {"name: 's${index + 1}' bottom: 'a' top: 'b' repeat: 2", "s1(a>s1) s2(s1>b)"},
      {"name: 's' bottom: 'a' top: 'b${index}' repeat: 2", "s.0(a>b0) s.1(b0>b1)"},
      {"name: 's' bottom: 'a' top: 'a' repeat: 2", "s.0(a>a) s.1(a>a)"},
      {"name: 's' bottom: 'a' top: 'b' repeat: 1", "s(a>b)"},
      {"name: 's' bottom: ['a', 'k'] top: 'b' repeat: 2", "s.0(a,k>s.0) s.1(s.0,k>b)"},
      {"name: 's' bottom: ['a', 'k'] top: ['b', 'c'] repeat: 2",
       "s.0(a,k>s.0/b,s.0/c) s.1(s.0/b,s.0/c>b,c)"},
  };
  for (const Case& test : cases) {
    EXPECT_EQ(wiring_of(expanded_net("layer { " + test.text + " }")), test.expected) << test.text;
  }
}

TEST(Repeat, ZeroLeavesOutAndKeepsEveryValue) {
  const std::string left_out = "layer { bottom: 'a' top: 'b' repeat: 0 loss_weight: '${1 / 0}' }";
  const auto layer = [](const char* name, const char* bottom, const char* top) {
    return fmt::format("layer {{ name: '{}' bottom: '{}' top: '{}' }}", name, bottom, top);
  };
  const std::vector<Case> cases = {
      {"", ""},
      {layer("x", "b", "c") + layer("y", "a", "d"), "x(a>c) y(a>d)"},
      {"layer { bottom: 'b' top: 'c' repeat: false }" + layer("x", "c", "d"), "x(a>d)"},
      {layer("x", "b", "b") + layer("y", "b", "c"), "x(a>a) y(a>c)"},
      {layer("x", "b", "b") + layer("y", "a", "c"), "b/copy(a>b) x(b>b) y(a>c)"},
      {layer("x", "a", "a") + layer("y", "b", "c"), "b/copy(a>b) x(a>a) y(b>c)"},
      {layer("x", "k", "b") + layer("y", "b", "c"), "x(k>b) y(b>c)"},
  };
  for (const Case& test : cases) {
    EXPECT_EQ(wiring_of(expanded_net(left_out + test.text)), test.expected) << test.text;
  }
}

TEST(Blocks, NestAndSeeTheirOwnVariablesAndTheFiles) {
  const Params net = expanded_net(R"(var { n: 5 k: 6 }
      layer { name: "p" type: "Pair" bottom: ["a", "b"] top: "c" repeat: 2 with { k: "${10 + index}" } }
      layer { name: "q" type: "Unknown" }
      block { type: "Pair" var { k: 1 }
              layer { name: "${name}/${k}" type: "One" bottom: "${bottom1}" top: "${name}/t" }
              layer { name: "${name}/i${index}" bottom: ["${bottom}", "${name}/t"] top: "${top}" } }
      block { type: "One" var { n: "${n + 1}" }
              layer { name: "${name}/${n}${k}" bottom: "${bottom0}" top: "${top0}" } })");
  EXPECT_EQ(wiring_of(net),
            "p.0/10/66(b>p.0/t) p.0/i0(a,p.0/t>p.0) p.1/11/66(b>p.1/t) p.1/i1(p.0,p.1/t>c) q(>)");
  EXPECT_EQ(net.children("layer").at(0).where().line, 8);
  EXPECT_EQ(block_names(net), (Strings{"One", "Pair"}));
}

TEST(Blocks, PassTheirRulesOn) {
  const auto rules = [](const std::string& outer, const std::string& inner) {
    return to_prototxt(expanded_net("block { type: 'B' layer { " + inner +
                                    " } }"
                                    "layer { name: 'b' type: 'B' " +
                                    outer + " }"));
  };
  const auto plain = [](const std::string& fields) {
    return to_prototxt(expanded_net("layer { " + fields + " }"));
  };
  EXPECT_EQ(rules("include { phase: TEST }", ""), plain("include { phase: TEST }"));
  EXPECT_EQ(rules("include { phase: TEST }", "include { phase: TRAIN }"), "");
  EXPECT_EQ(rules("exclude { stage: 'a' }", "exclude { stage: 'b' }"),
            plain("exclude { stage: 'b' } exclude { stage: 'a' }"));
  EXPECT_EQ(
      rules("include { phase: TEST min_level: 2 max_level: 9 stage: 'a' }",
            "include { phase: TRAIN } include { phase: 1 min_level: 1 max_level: 5 stage: 'b' }"),
      plain("include { phase: TEST min_level: 2 max_level: 5 stage: ['b', 'a'] }"));
  EXPECT_TRUE(
      mentions(error_of([&] { rules("include { }", "exclude { }"); }), {"cannot be combined"}));
}

TEST(Expansion, NamesTheFaultItsPlaceAndTheRemedy) {
  const std::string block = "block { type: 'Unit' var { width: 1 } layer { top: '${top}' } }\n";
  const std::vector<std::pair<std::string, Strings>> refusals = {
      {"var { width: 1 } name: '${widht}'", {"no variable `widht`", "mean `width`?", ":1:24"}},
      {"var { a: '${b}' b: '${a}' }", {"depends on itself"}},
      {"var { a: 1 }\nvar { a: 2 }", {"variable `a` is given twice", ":1:10", ":2:10"}},
      {"var { a { } }", {"`a` takes a single value"}},
      {"var { a: '${1' }", {"has no `}`"}},
      {"var { a: '${1 +}' }", {"expected a number or a variable at the end"}},
      {"var { a: '${(1}' }", {"expected `)`"}},
      {"var { a: '${1 = 2}' }", {"expected an operator before `= 2`"}},
      {"var { a: '${1 < 2 < 3}' }", {"expected an operator before `< 3`"}},
      {"var { a: '${1 ? 2}' }", {"expected `:` at the end"}},
      {R"(var { a: "${'x}" })", {"expected `'` at the end"}},
      {"var { a: '${cel(1)}' }", {"no function `cel`", "mean `ceil`?"}},
      {"var { a: '${ceil(1, 2)}' }", {"expected `)` before `, 2)`"}},
      {"var { a: [1, 2] a: [3] }", {"variable `a` is given twice"}},
      {"var { a: [1, 2] }\nname: '${a[2]}'",
       {"`a` has no item 2", "from 0 to 1", "net.prototxt:2:7"}},
      {"var { a: [1, 2] b: '${a[-1]}' }", {"no item -1"}},
      {"var { a: [1, 2] b: '${a[0.5]}' }", {"no item 0.5"}},
      {"var { a: [1, 2] b: '${a[1e300]}' }", {"no item 1e+300"}},
      {"var { a: [1, 2] b: '${a + 1}' }", {"`a` is a list", "`a[0]`", ":1:20"}},
      {"var { a: [1, 2] b: '${a == 1}' }", {"`a` is a list"}},
      {"var { a: [1, 2] b: 'x${a}' }", {"`a` is a list, and cannot be joined to text"}},
      {"var { a: [1, 2] } state { level: '${a}' }",
       {"`level` takes one value, not a list", ":1:34", "pick an item"}},
      {"var { a: [1, 2] } layer { name: 'x' repeat: '${a}' }", {"`repeat` takes one value"}},
      {"var { a: [1, 2] } layer { if: '${a}' }", {"`if` takes one value"}},
      {"var { a: ['n', 's'] b: 'q' c: '${find(a, b)}' }",
       {"`q` is not in the list `a`", "`n` or `s`"}},
      {"var { a: [1, '${a[0]}'] }", {"depends on itself"}},
      {"layer { if: 'a > 1' }", {"`if` takes `true`, `false` or a number", "inside `${ }`"}},
      {"layer { if { } }", {"`if` takes a single value"}},
      {"var { a: '${1 % 0}' }", {"divides by zero"}},
      {"var { a: '${1e308 * 10}' }", {"too large"}},
      {"var { a: 'x' b: '${a + 1}' }", {"`a` is `x`, which is no number"}},
      {"var { } state { level: '${7 / 2}' }", {"not `3.5`", "`//`"}},
      {"var { } layer { name: '${index}' }", {"a layer that has `repeat`"}},
      {"layer { name: 'a' repeat: -1 }", {"`repeat` takes a whole number"}},
      {"layer { repeat: 2 }", {"needs a `name`"}},
      {"block { layer { } }", {"no `type`"}},
      {"block { type: 'A' layers { } }", {"did you mean `layer`?"}},
      {"block { type: 'A' var { top: 1 } }", {"a variable `top` already"}},
      {block + block, {"block `Unit` is given twice"}},
      {block + "layer { name: 'a' type: 'Unti' with { } }", {"no block `Unti`", "mean `Unit`?"}},
      {block + "layer { name: 'a' type: 'Unit' with { widt: 1 } }", {"mean `width`?"}},
      {block + "layer { name: 'a' type: 'Unit' with { width: 1 width: 2 } }", {"given twice"}},
      {block + "layer { name: 'a' type: 'Unit' relu_param { } }", {"no field `relu_param`"}},
      {block + "layer { type: 'Unit' }", {"needs a `name`"}},
      {block + "layer { name: 'a' type: 'Unit' }",
       {"no variable `top`", "used at net.prototxt:2:1"}},
      {"block { type: 'A' layer { name: 'b' type: 'B' } } block { type: 'B' layer { name: 'a' "
       "type: 'A' } }"
       "layer { name: 'x' type: 'A' }",
       {"block `A` uses itself"}},
  };
  for (const auto& [text, parts] : refusals) EXPECT_TRUE(mentions(refusal_of(text), parts)) << text;
}

TEST(Expansion, ReportsAFaultInABlockOnce) {
  const std::string error = refusal_of(
      "block { type: 'B' layer { name: '${name}' odd: 1 } } layer { name: 'b' type: 'B' repeat: 3 "
      "}");
  EXPECT_TRUE(mentions(error, {"no field `odd`", "in layer `b.0`"}));
  EXPECT_EQ(error.rfind("error:"), 0U);
}

TEST(Imports, ComeInOnceAndYieldToTheImporter) {
  const ScratchFolder scratch;
  put("lib/base",
      "name: 'base' var { a: 1 b: '${a + 1}' } layer { name: 'l${b}' }"
      "block { type: 'B' layer { name: '${name}' } }");
  put("lib/left", "import: 'base'");
  put("m/net",
      "var { a: 5 } layer { name: 'first' } import: ['../lib/left', '../lib/base']"
      "name: 'mine' layer { name: 'last' type: 'B' }");
  const Params net = PrototxtReader().read_net("m/net");
  EXPECT_EQ(net.get<std::string>("name"), "mine");
  EXPECT_EQ(wiring_of(net), "first(>) l6(>) last(>)");
}

TEST(Imports, LeaveAPathWithTheFileThatGaveIt) {
  const ScratchFolder scratch;
  put("lib/data",
      "block { type: 'B' var { from: '' } layer { data_param { source: '${from}' } } }");
  put("m/net",
      "import: '../lib/data' var { db: 'db' } layer { name: 'a' type: 'B' with { from: '${db}' } "
      "}");
  put("m/db", "");
  put("lib/db", "");
  const Params layer = PrototxtReader().read_net("m/net").children("layer").at(0);
  EXPECT_EQ(layer.child("data_param").path("source"), "m/db");
}

TEST(Imports, RefuseCyclesAndNameWhatIsMissing) {
  const ScratchFolder scratch;
  put("a", "import: 'b'");
  put("b", "import: './a'");
  put("blocks", "");
  EXPECT_TRUE(mentions(error_of([] { PrototxtReader().read_net("a"); }), {"cycle: a -> b -> a"}));
  EXPECT_TRUE(
      mentions(refusal_of("import: 'bloks'"), {":1:9", "mean `blocks`?", "not in the zoo"}));
}

TEST(Limits, OfDepthAreExact) {
  const auto braces = [](int depth) { return series(depth, "a {{") + std::string(depth, '}'); };
  EXPECT_TRUE(mentions(refusal_of(braces(100)), {"no field `a`"}));
  EXPECT_TRUE(mentions(refusal_of(braces(101)), {"braces are nested", "100 levels"}));

  const auto blocks = [](int depth) {
    return series(depth, "block {{ type: 'B{0}' layer {{ name: 'x' type: 'B{1}' }} }}") +
           "layer { name: 'x' type: 'B0' }";
  };
  EXPECT_EQ(refusal_of(blocks(100)), "no error");
  EXPECT_TRUE(mentions(refusal_of(blocks(101)), {"blocks are nested"}));

  const ScratchFolder scratch;
  for (int i = 0; i < 101; ++i)
    put(std::to_string(i), i < 100 ? fmt::format("import: '{}'", i + 1) : "");
  EXPECT_EQ(refusal_of("import: '1'"), "no error");
  EXPECT_TRUE(mentions(refusal_of("import: '0'"), {"imports are nested"}));
}

TEST(Limits, StopEveryKindOfGrowth) {
  const std::string doubling_blocks =
      series(60, "block {{ type: 'B{0}' layer {{ name: 'x' type: 'B{1}' repeat: 2 }} }}") +
      "layer { name: 'x' type: 'B0' }";
  const std::vector<Case> cases = {
      {"layer { name: 'a' repeat: 1e12 }", "100000 layers"},
      {series(100001, "layer{{}}"), "100000 layers"},
      {doubling_blocks, "100000 layers"},
      {doubling_blocks + "block { type: 'B60' }", "8000000 values"},
      {"var { s60: 'x'" + series(60, " s{0}: '${{s{1}}}${{s{1}}}'") + "}", "4096 bytes"},
      {"var { a: '${" + std::string(100000, '(') + "}' }", "expressions are nested"},
      {"var { a: '${" + std::string(100000, '-') + "}' }", "expressions are nested"},
      {"var { a: '${" + series(100000, "1?") + "}' }", "expressions are nested"},
      {"var { a: '${" + series(100000, "0?1:") + "}' }", "expressions are nested"},
      {"var { a: '${" + series(100000, "min(") + "}' }", "expressions are nested"},
      {"var { b: 0 a: '${" + series(100000, "b[") + "}' }", "expressions are nested"},
      {"var { s60: 1" + series(60, " s{0}: ['${{s{1}}}', '${{s{1}}}']") + "}", "100000 items"},
      {"var { a: [" + series(9999, "'x{0}', ") +
           "'y'] } layer { name: '${find(a, \"y\")}' repeat: 9999 }",
       "8000000 values"},
      {"var { v5000: 1" + series(5000, " v{0}: '${{v{1}}}'") + "}", "variables are nested"},
  };
  for (const Case& test : cases) {
    EXPECT_TRUE(mentions(refusal_of(test.text), {test.expected})) << test.text.substr(0, 80);
  }
}

TEST(Limits, CountImportsTowardsTheSize) {
  const ScratchFolder scratch;
  std::filesystem::resize_file(put("over", ""), (64 << 20) + 1);
  EXPECT_TRUE(mentions(error_of([] { PrototxtReader().read_net("over"); }), {"limit of 64 MiB"}));
  std::filesystem::resize_file(put("full", "####"), 64 << 20);
  EXPECT_TRUE(mentions(refusal_of("import: 'full'"), {"64 MiB in all"}));
}

TEST(Limits, AdmitAHundredThousandLayers) {
  const Params net = expanded_net("layer { name: 'a' bottom: 'x' top: 'y' repeat: 100000 }");
  ASSERT_EQ(net.size("layer"), 100000);
  EXPECT_EQ(net.children("layer").back().list<std::string>("bottom"), Strings{"a.99998"});
}

// Follows the channels through the net. Only LeNet's first InnerProduct sees more than 1x1.
Index weights_of(const Params& net) {
  std::map<std::string, Index> channels;
  Index total = 0;
  for (const Params& layer : net.children("layer")) {
    const auto type = layer.get<std::string>("type");
    Index width =
        type == "DummyData"
            ? layer.child("dummy_data_param").children("shape").at(0).list<Index>("dim").at(1)
            : channels.at(layer.list<std::string>("bottom").at(0));
    if (type == "Convolution") {
      const Params options = layer.child("convolution_param");
      const Index kernel = options.list<Index>("kernel_size").at(0);
      const Index inputs = width / options.get<Index>("group") * kernel * kernel;
      width = options.get<Index>("num_output");
      total += width * (inputs + (options.get<bool>("bias_term") ? 1 : 0));
    } else if (type == "InnerProduct") {
      const Index inputs = width * (layer.get<std::string>("name") == "ip1" ? 4 * 4 : 1);
      width = layer.child("inner_product_param").get<Index>("num_output");
      total += width * (inputs + 1);
    } else if (type == "Scale") {
      total += 2 * width;
    }
    channels[layer.list<std::string>("top").at(0)] = width;
  }
  return total;
}

TEST(Zoo, HasThePublishedNumbersOfWeights) {
  const ScratchFolder scratch;
  const std::map<std::string, Index> models = {{"lenet", 431080},
                                               {"resnet20", 272186},
                                               {"resnet18", 11689512},
                                               {"resnet50", 25557032},
                                               {"mobilenet_v1", 4231976}};
  for (const auto& [model, weights] : models) {
    const Params solver =
        PrototxtReader().read_solver(source_path("models/" + model + "/solver.prototxt"));
    EXPECT_EQ(weights_of(PrototxtReader("synthetic=true").read_net(solver.path("net"))), weights)
        << model;

    // Solver and net each state the batch, and must agree on it.
    const auto data = PrototxtReader().read_net(solver.path("net")).children("layer");
    const auto batch = [&](int layer) {
      return data.at(layer).child("data_param").get<int>("batch_size");
    };
    const bool small = model == "lenet" || model == "resnet20";
    EXPECT_EQ(solver.get<int>("test_interval"), ((small ? 60000 : 1281167) - 1) / batch(0) + 1)
        << model;
    EXPECT_EQ(solver.list<int>("test_iter").at(0) * batch(1), small ? 10000 : 50000) << model;
  }
}

TEST(Zoo, IsFoundFromAnywhere) {
  const ScratchFolder scratch;
  const std::string wiring = wiring_of(expanded_net("import: 'resnet18/net.prototxt'"));
  EXPECT_TRUE(mentions(wiring, {"layer1.0.add(layer1.0.conv2,maxpool>layer1.0)",
                                "layer2.0.downsample.0(layer1>", "layer4.1.bn2/scale"}));
  EXPECT_EQ(wiring_of(expanded_net(contents(source_path("models/resnet18/net.prototxt")))), wiring);
}

}  // namespace
}  // namespace lungo::test
