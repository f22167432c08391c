// Plain prototxt: its syntax, the schema, Params, the upgrades and printing.
#include "format/prototxt.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <limits>

#include "lungo/random.hpp"
#include "support/testing.hpp"

namespace lungo::test {
namespace {

using namespace std::string_literals;
using Strings = std::vector<std::string>;

Params net_of(const std::string& text) {
  return PrototxtReader().parse_net(text);
}

Params layer_of(const std::string& fields) {
  return net_of("layer { " + fields + " }").children("layer").at(0);
}

struct Refusal {
  std::string text;
  Strings parts;
};

TEST(Prototxt, EverySpellingOfOneNetReadsTheSame) {
  const std::string expected = to_prototxt(net_of(
      R"(name: "it's" force_backward: true
         layer { loss_weight: 1 loss_weight: 0.00001 phase: TEST input_param { shape { dim: 16 dim: 8 } } })"));
  for (const std::string& text : Strings{
           R"(name:'it\'s';force_backward:1,layer:<loss_weight:[1.,1e-5] phase:1
              input_param:{shape:[{dim:[0x10,010]}]} top:[]>)",
           "\xEF\xBB\xBF# caf\xC3\xA9\r\nname:\t\"it\" '\\047s' # two strings\r\nforce_backward: "
           "True\r\n"
           "layer {\rloss_weight: 1f loss_weight: .1E-4 input_param { shape { dim: 16 dim: 8 } "
           "}\r\n"
           "phase: TEST } # no final newline"}) {
    EXPECT_EQ(to_prototxt(net_of(text)), expected) << text;
  }
}

TEST(Prototxt, ColumnsAreBytesFromOne) {
  const Params net = net_of("# x\n\tname:\t\"é\"\tlayer {\ttop: 'a'\n top: 'b' }");
  EXPECT_EQ(net.where("name").str(), "net.prototxt:2:8");
  const Params layer = net.children("layer").at(0);
  EXPECT_EQ(layer.where().str(), "net.prototxt:2:13");
  EXPECT_EQ(layer.where("top", 1).str(), "net.prototxt:3:7");
  EXPECT_EQ(layer.where("top", 2).str(), layer.where().str());
  EXPECT_EQ(layer.child("relu_param").where("engine").str(), layer.where().str());
}

TEST(Params, GivesWhatIsWrittenOrElseTheDefault) {
  const Params layer = layer_of(
      "top: 'a' bottom: 'x' top: 'b' propagate_down: [true, false] loss_weight: [-inf, 0.1] "
      "convolution_param { num_output: 4000000000 kernel_size: [3, 5] axis: -2 }");
  EXPECT_EQ(layer.list<std::string>("top"), (Strings{"a", "b"}));
  EXPECT_EQ(layer.list<bool>("propagate_down"), (std::vector{true, false}));
  EXPECT_EQ(layer.list<float>("loss_weight"),
            (std::vector{-std::numeric_limits<float>::infinity(), 0.1F}));

  const Params convolution = layer.child("convolution_param");
  EXPECT_EQ(convolution.get<Index>("num_output"), 4000000000);
  EXPECT_EQ(convolution.list<int>("kernel_size"), (std::vector{3, 5}));
  EXPECT_EQ(convolution.get<int>("axis"), -2);
  EXPECT_FALSE(convolution.has("group"));
  EXPECT_EQ(convolution.get<int>("group"), 1);
  EXPECT_TRUE(convolution.list<int>("group").empty());
  EXPECT_TRUE(convolution.get<bool>("bias_term"));
  EXPECT_EQ(convolution.child("weight_filler").get<std::string>("type"), "constant");
  EXPECT_EQ(layer.child("pooling_param").get<std::string>("pool"), "MAX");
  EXPECT_EQ(layer.child("batch_norm_param").get<float>("eps"), 1e-5F);
}

TEST(Params, TellsAUsersFaultFromTheProgramsOwn) {
  const Params layer =
      layer_of("relu_param { negative_slope: 1e39 } lrn_param { local_size: 4000000000 }");
  EXPECT_TRUE(mentions(error_of([&] { layer.child("lrn_param").get<int>("local_size"); }),
                       {"`local_size` is too large", "net.prototxt:1:"}));
  EXPECT_THROW(layer.child("relu_param").get<float>("negative_slope"), Error);
  EXPECT_THROW(layer.has("nonesuch"), std::logic_error);
  EXPECT_THROW(layer.get<int>("name"), std::logic_error);
  EXPECT_THROW(layer.get<std::string>("top"), std::logic_error);
  EXPECT_THROW(layer.child("name"), std::logic_error);
}

TEST(Params, PathsStartFromTheWorkingDirectoryAndThenFromTheirFile) {
  const ScratchFolder scratch;
  put("m/solver.prototxt", "net: 'net.prototxt' test_net: ['absent', 'solver.prototxt']");
  put("m/net.prototxt", "");
  const Params solver = PrototxtReader().read_solver("m/solver.prototxt");
  EXPECT_EQ(solver.path("net"), "m/net.prototxt");
  EXPECT_EQ(solver.path("test_net", 0), "absent");
  EXPECT_EQ(solver.path("test_net", 1), "m/solver.prototxt");
  put("net.prototxt", "");
  EXPECT_EQ(solver.path("net"), "net.prototxt");
}

TEST(Params, HereIsTheFolderOfTheFileThatSaysSo) {
  const ScratchFolder scratch;
  put("m/base", "net: '${here}/net'");
  EXPECT_EQ(PrototxtReader().read_solver(put("solver", "import: 'm/base'")).path("net"), "m/net");
  EXPECT_EQ(PrototxtReader().parse_solver("var { here: 'x' } net: '${here}/net'").path("net"),
            "x/net");
}

TEST(Prototxt, NamesTheFaultItsPlaceAndTheRemedy) {
  const std::vector<Refusal> refusals = {
      {"layer {\n name: 'a'", {"`layer` is never closed", ":1:1"}},
      {"layer { } }", {"found `}`", ":1:11", "remove it"}},
      {"name 'a'", {"expected `:` or `{` after `name`"}},
      {"name:", {"a value for `name`", "the end of the file"}},
      {"name: 'a\n", {"no closing quote", ":1:9"}},
      {R"(name: "C:\data")", {"escape", "separate folders with `/`"}},
      {"\tname: \u201Ca\u201D", {"curly quote", ":1:8"}},
      {"name:\u00A0'a'", {"no-break space"}},
      {"// note", {"start a comment with `#`"}},
      {"name: a/b", {"put the value of `name` in quotes"}},
      {"layer { loss_weight: 0,5 }", {"decimals with a point"}},
      {"layer { transform_param { scale: 1/255 } }",
       {"not arithmetic", "write the number", ":1:34"}},
      {"layer { loss_weight: 1 // one\n}", {"start a comment with `#`"}},
      {"\n\n<!DOCTYPE html>\n<html lang=\"en\">", {"is an HTML page, not prototxt", "`Raw`"}},
      {"version https://git-lfs.github.com/spec/v1\n", {"a Git LFS pointer"}},
      {"layers { type: 'ReLU' }", {"write `layer`"}},
      {"layers { } layer { }", {"both the old `layers`"}},
      {"layers { layer { type: 'conf' } }", {"did you mean `conv`?", ":1:24"}},
      {"layers { bottom: 'a' top: 'b' layer { type: 'padding' } } layers { bottom: 'b' layer { "
       "type: 'relu' } }",
       {"`b` is the top of a `padding` layer"}},
      {"layer { top: ['a' }", {"`,` or `]`"}},
      {"layer { name: 'c' convolution_param { num_ouptut: 1 } }",
       {"`convolution_param` has no field `num_ouptut`", "did you mean `num_output`?",
        "in layer `c`"}},
      {"layer { convolution_param {} num_output: 1 }", {"it belongs in `convolution_param`"}},
      {"layer { data_param { mean_value: 1 } }", {"it belongs in `transform_param`"}},
      {"layer { relu_param { top: 'a' } }", {"directly in `layer`", "`}` missing"}},
      {"vars { a: 1 }", {"did you mean `var`?"}},
      {"layer { repaet: 2 }", {"did you mean `repeat`?"}},
      {"layer { pooling_param { pool: AVG } }", {"`MAX`, `AVE` or `STOCHASTIC`", "mean `AVE`?"}},
      {"layer { type: ReLU }", {"put it in quotes"}},
      {"layer { phase: 'TEST' }", {"remove the quotes"}},
      {"layer { loss_weight: '${1}' }", {"only in a file that has `var`"}},
      {"layer { loss_weight: one }", {"takes a number, not `one`"}},
      {"layer { lrn_param { local_size: -1 } }", {"from 0 to 4294967295"}},
      {"layer { lrn_param { local_size: 99999999999999999999 } }", {"from 0 to 4294967295"}},
      {"layer { lrn_param { local_size: 2.5 } }", {"a whole number, not `2.5`"}},
      {"force_backward: TRUE", {"did you mean `true`?"}},
      {"name { }", {"`name` takes a single value"}},
      {"layer: 3", {"`layer` takes fields in braces"}},
      {"layer { clip_param { min: 0 } }", {"`clip_param` needs `max`"}},
      {"name: 'a'\n\nname: 'b'", {"`name` is given twice", "net.prototxt:3:7", "net.prototxt:1:7"}},
      {"nmae: 'a' layer { tpo: 'b' }", {"`nmae`", "`tpo`"}},
      {"input: 'a' input_dim: [1, 2, 3]", {"1 input, but 3 `input_dim`"}},
      {"input: 'a' layer { bottom: 'a' top: 'a' }", {"1 input, but 0 `input_shape`"}},
      {"layer { detection_output_param { normalized_bbox: false } }", {"no priors in pixels"}},
      {"net: 'a' base_lr: 1", {"is a solver, not a net", "--solver"}},
      {"\n\x04tiny\xA2\x06\x01\x02\0"s, {"binary file", "--weights"}},
  };
  for (const Refusal& refusal : refusals) {
    EXPECT_TRUE(mentions(error_of([&] { net_of(refusal.text); }), refusal.parts)) << refusal.text;
  }
  EXPECT_TRUE(mentions(error_of([] { PrototxtReader().parse_solver("name: 'a' layer {}"); }),
                       {"is a net, not a solver"}));
}

TEST(Prototxt, ShowsTwentyFaultsAtMost) {
  std::string text;
  for (int i = 0; i < 500; ++i) text += "layer { odd: 1 }\n";
  const std::string error = error_of([&] { net_of(text); });
  EXPECT_TRUE(mentions(error, {":20:9", "only the first 20"}));
  EXPECT_FALSE(mentions(error, {":21:9"}));
}

TEST(Upgrade, InputsBecomeAFirstLayerThatKeepsTheirPlaces) {
  const std::string expected = to_prototxt(
      net_of("layer { name: 'input' type: 'Input' top: ['a', 'b']"
             "        input_param { shape { dim: [1, 2, 3, 4] } shape { dim: [5, 6, 7, 8] } } }"
             "layer { name: 'next' }"));
  const Params net = net_of(
      "layer { name: 'next' }\ninput: 'a' input_dim: [1, 2, 3, 4]\n"
      "input: 'b' input_dim: [5, 6, 7, 8]");
  EXPECT_EQ(to_prototxt(net), expected);
  const Params input = net.children("layer").at(0);
  EXPECT_EQ(input.where("top", 1).str(), "net.prototxt:3:8");
  EXPECT_EQ(input.child("input_param").children("shape").at(1).where("dim", 1).column, 27);
  EXPECT_EQ(to_prototxt(net_of("input: ['a', 'b'] input_shape { dim: [1, 2, 3, 4] }"
                               "input_shape { dim: [5, 6, 7, 8] } layer { name: 'next' }")),
            expected);
}

TEST(Upgrade, PassesOverWhatCaffeAndOpenCvDo) {
  const std::string layers = "layer { top: 'a' } layer { bottom: 'a' }";
  const std::string shaped = "input: 'a' input_dim: [1, 2, 3, 4]";
  const std::vector<std::pair<std::string, std::string>> same = {
      {"input: ['a', 'unused']" + layers, layers},
      {"input_dim: [1, 2, 3, 4]" + layers, layers},
      {"input_shape { dim: 1 }" + layers, layers},
      {shaped + "input_dim: 5", shaped},
      {"input: 'a' input_dim: 9 input_shape { dim: [1, 2, 3, 4] } input_shape {}", shaped},
      {"layer { detection_output_param { normalized_bbox: true } }",
       "layer { detection_output_param {} }"}};
  for (const auto& [written, meant] : same)
    EXPECT_EQ(to_prototxt(net_of(written)), to_prototxt(net_of(meant))) << written;
}

TEST(Upgrade, ReachesSolversAndTheNetsInThem) {
  PrototxtReader reader;
  EXPECT_EQ(
      to_prototxt(reader.parse_solver(
          "solver_type: RMSPROP net_param { layers { transform_param { scale: 2 }"
          "  data_param { source: 's' scale: 3 mean_file: 'm' crop_size: 4 mirror: true } } }")),
      to_prototxt(reader.parse_solver(
          "type: 'RMSProp' net_param { layer { data_param { source: 's' }"
          "  transform_param { scale: 3 mean_file: 'm' crop_size: 4 mirror: true } } }")));
  // In today's form, Caffe reads only this one of them.
  EXPECT_EQ(
      to_prototxt(net_of("layer { data_param { scale: 3 } } layer { window_data_param { scale: 4 "
                         "mirror: true } }")),
      to_prototxt(net_of(
          "layer { data_param {} } layer { window_data_param {} transform_param { scale: 4 } }")));
  EXPECT_TRUE(mentions(error_of([&] { reader.parse_solver("solver_type: ADAM type: 'SGD'"); }),
                       {"both `solver_type`"}));
}

TEST(Upgrade, OldLayersKeepTheirPlacesAlsoInASolver) {
  const Params solver = PrototxtReader().parse_solver(
      "net_param { layers { type: INNER_PRODUCT\nparam: 'w' blob_share_mode: PERMISSIVE\n"
      "blobs_lr: [1, 2] }\nlayers { layer { type: 'data' cropsize: 3\nbatchsize: 4 } } }");
  EXPECT_EQ(
      to_prototxt(solver.child("net_param")),
      to_prototxt(net_of("layer { type: 'InnerProduct' param { name: 'w' share_mode: PERMISSIVE "
                         "lr_mult: 1 } param { lr_mult: 2 } } layer { type: 'Data' "
                         "transform_param { crop_size: 3 } data_param { batch_size: 4 } }")));
  const std::vector<Params> layers = solver.child("net_param").children("layer");
  EXPECT_EQ(layers[0].where("type").str(), "solver.prototxt:1:28");
  EXPECT_EQ(layers[0].children("param").at(1).where("lr_mult").str(), "solver.prototxt:3:15");
  EXPECT_EQ(layers[1].child("data_param").where("batch_size").str(), "solver.prototxt:5:12");
}

// One random chain of layers, written in the V0 form, the V1 form and today's.
std::array<std::string, 3> in_three_forms(const Random& random) {
  struct Kind {
    const char *v0, *v1, *today, *options, *old_field, *field;
  };
  const std::array<Kind, 4> kinds = {
      {{"conv", "CONVOLUTION", "Convolution", "convolution_param", "kernelsize", "kernel_size"},
       {"pool", "POOLING", "Pooling", "pooling_param", "stride", "stride"},
       {"lrn", "LRN", "LRN", "lrn_param", "alpha", "alpha"},
       {"images", "IMAGE_DATA", "ImageData", "transform_param", "cropsize", "crop_size"}}};
  std::array<std::string, 3> forms;
  forms.fill("input: 'b0' input_dim: [1, 2, 3, 4]\n");
  for (int i = 0; i <= random.below(0, 6); ++i) {
    const Random draw = random.fork(i);
    const Index which = draw.below(0, kinds.size());
    const Kind& kind = kinds.at(which);
    const Index value = draw.below(1, 9);
    std::string bottom = fmt::format("b{}", i);
    const std::string wiring = fmt::format("name: 'n{}' bottom: '{}' top: 'b{}'", i, bottom, i + 1);
    std::string options = fmt::format("{}: {}", kind.field, value);
    if (which < 2 && draw.below(2, 2) == 0) {
      forms[0] += fmt::format(
          "layers {{ bottom: '{}' top: 'p' layer {{ type: 'padding' pad: 2 }} }}", bottom);
      bottom = fmt::format("p");
      options += " pad: 2";
    }
    std::string lists;
    std::string specs;
    for (int blob = 0; blob < draw.below(3, 3); ++blob) {
      lists += fmt::format("blobs_lr: {} weight_decay: {} ", value + blob, blob);
      specs += fmt::format("param {{ lr_mult: {} decay_mult: {} }} ", value + blob, blob);
    }
    forms[0] += fmt::format(
        "layers {{ bottom: '{}' top: 'b{}' layer {{ name: 'n{}' type: '{}' {}: {} {} }} }}", bottom,
        i + 1, i, kind.v0, kind.old_field, value, lists);
    forms[1] += fmt::format("layers {{ {} type: {} {} {} {{ {} }} }}", wiring, kind.v1, lists,
                            kind.options, options);
    forms[2] += fmt::format("layer {{ {} type: '{}' {} {} {{ {} }} }}", wiring, kind.today, specs,
                            kind.options, options);
  }
  return forms;
}

TEST(Upgrade, SeededNetsPrintAlikeInEveryFormAndReadBackTheSame) {
  for (int seed = 0; seed < 100; ++seed) {
    const std::array<std::string, 3> forms = in_three_forms(Random(seed));
    const std::string printed = to_prototxt(net_of(forms[2]));
    for (const std::string& text : {forms[0], forms[1], printed}) {
      EXPECT_EQ(to_prototxt(net_of(text)), printed) << text;
    }
  }
}

TEST(Printing, KeepsUtf8ReadableAndEscapesTheRest) {
  EXPECT_EQ(to_prototxt(net_of(R"(name: "é\"\\\n\001a\377${x}")")),
            R"(name: "é\"\\\n\x01a\xff${x}")"
            "\n");
}

TEST(Printing, SeededValuesSurviveBeingPrintedAndReadAgain) {
  for (int seed = 0; seed < 200; ++seed) {
    const Random random(seed);
    std::string name;
    std::string octal;
    for (Index i = 3; i < 3 + random.below(0, 12); ++i) {
      const Index byte = random.below(i, 256);
      name += static_cast<char>(byte);
      octal += {'\\', static_cast<char>('0' + byte / 64), static_cast<char>('0' + byte / 8 % 8),
                static_cast<char>('0' + byte % 8)};
    }
    const Index mantissa = random.below(1, 1 << 24) - (1 << 23);
    const std::string weight = std::to_string(mantissa) + "e" + std::to_string(seed % 60 - 35);
    const auto dim = static_cast<Index>(random.bits(2));
    const std::string printed =
        to_prototxt(net_of("layer { name: '" + octal + "' loss_weight: " + weight +
                           " input_param { shape { dim: " + std::to_string(dim) + " } } }"));

    const Params net = net_of(printed);
    EXPECT_EQ(to_prototxt(net), printed);
    const Params layer = net.children("layer").at(0);
    EXPECT_EQ(layer.get<std::string>("name"), name);
    EXPECT_EQ(layer.list<float>("loss_weight").at(0), static_cast<float>(std::stod(weight)));
    EXPECT_EQ(layer.child("input_param").children("shape").at(0).list<Index>("dim").at(0), dim);
  }
}

TEST(Prototxt, SeededDamageGivesANetOrAnError) {
  const std::string whole =
      "var { n: 2 s: 'x${n}' } input: 'a' input_shape { dim: '${n * (3 // 2)}' }\n"
      "block { type: 'B' var { k: 1 } layer { name: '${name}' bottom: '${bottom}' top: '${top}'\n"
      "  include { phase: TEST } repeat: '${k}' data_param { scale: 2 } } }\n"
      "layer { name: '${s}' type: 'B' bottom: 'a' top: 'b' repeat: 2 with { k: '${index}' }\n"
      "  include { min_level: 1 } }";
  const std::string alphabet = "{}[]<>:'$\\#-0 \n\t,a\xFF";
  int accepted = 0;
  for (int seed = 0; seed < 2000; ++seed) {
    const Random random(seed);
    std::string text = whole;
    text.replace(random.below(0, std::ssize(text)), random.below(1, 12), random.below(2, 2),
                 alphabet[random.below(3, std::ssize(alphabet))]);
    std::string printed;
    if (error_of([&] { printed = to_prototxt(net_of(text)); }) != "no error") continue;
    ++accepted;
    EXPECT_EQ(to_prototxt(net_of(printed)), printed) << text;
  }
  EXPECT_GT(accepted, 50);
}

TEST(ExpandVerb, PrintsNetsAndSolversAndReportsFaults) {
  const ScratchFolder scratch;
  put("net", "var { n: 'a' } name: '${n}'");
  put("solver", "max_iter: 1");
  put("empty", "\n");
  EXPECT_EQ(run_lungo("expand --set=n=b net").out, "name: \"b\"\n");
  EXPECT_EQ(run_lungo("expand --model=net").out, "name: \"a\"\n");
  EXPECT_EQ(run_lungo("expand --set=max_iter=7 solver").out, "max_iter: 7\n");
  EXPECT_EQ(run_lungo("expand --solver=solver").out, "max_iter: 1\n");
  EXPECT_EQ(run_lungo("expand --model=solver").status, 1);
  EXPECT_EQ(run_lungo("expand --set=m=b net").status, 1);
  EXPECT_TRUE(mentions(run_lungo("expand empty").err, {"`empty` is empty"}));
  EXPECT_EQ(run_lungo("expand").status, 2);
  EXPECT_EQ(run_lungo("expand net --solver=solver").status, 2);
}

}  // namespace
}  // namespace lungo::test
